# Your site: set these once, in terraform.tfvars.

variable "machines" {
  description = "The Debian machines front, db and app1 to app4."
  type = map(object({
    address  = string
    user     = optional(string)
    ssh_port = optional(number, 22)
    ports    = optional(map(number), { http = 80, sql = 3306, blue = 8001, green = 8002 })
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

variable "schema_version" {
  type = number
}

variable "pools" {
  description = "The application servers, by color."
  type        = map(object({ release = number, hosts = list(string), soak = optional(string) }))
}

variable "live" {
  description = "The pool that gets the requests."
  type        = string
  default     = "blue"
}

variable "protect" {
  type    = bool
  default = true
}
