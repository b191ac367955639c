# Your site: set these once, in terraform.tfvars.

variable "machines" {
  description = "The Debian machines a to e."
  type = map(object({
    address      = string
    user         = optional(string)
    ssh_port     = optional(number, 22)
    sql_port     = optional(number, 3306)
    cluster_port = optional(number, 4567)
  }))
}

variable "password" {
  description = "The password of the database user shop."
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

# What the files in stages/ change.

variable "nodes" {
  description = "The machine of each node."
  type        = map(string)
}

variable "standalone" {
  type    = bool
  default = false
}

variable "settings" {
  type    = map(string)
  default = {}
}

variable "protect" {
  type    = bool
  default = true
}
