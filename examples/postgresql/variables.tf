# Your site: set these once, in terraform.tfvars.

variable "machines" {
  description = "The Debian machines: a, b and c for the servers, and front for the pooler."
  type = map(object({
    address  = string
    user     = optional(string)
    ssh_port = optional(number, 22)
    sql_port = optional(number, 5432)
  }))
}

variable "password" {
  description = "The password of the database user shop."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "replication_password" {
  description = "The password with which the servers log in to each other."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "directory" {
  type    = string
  default = "/var/lib/concerto"
}

variable "sudo" {
  type    = bool
  default = true
}

variable "connect_timeout" {
  type    = string
  default = "30s"
}

# What changes from day to day.

variable "primary" {
  description = "The server on which the database starts. A new value asks for a switchover."
  type        = string
  default     = "a"
}

variable "states" {
  description = "The machines that are drained or lost."
  type        = map(string)
  default     = {}

  validation {
    condition     = alltrue([for name in keys(var.states) : contains(["a", "b", "c", "front"], name)])
    error_message = "The machines are a, b, c and front."
  }
}

variable "settings" {
  type    = map(string)
  default = {}
}

variable "backup" {
  type    = object({ options = map(string), schedule = optional(string) })
  default = null
}

variable "restore" {
  type    = object({ id = string, time = optional(string) })
  default = null
}

variable "run" {
  description = "Operations for this apply only, such as db:backup."
  type        = list(string)
  default     = null
}

variable "protect" {
  type    = bool
  default = true
}
