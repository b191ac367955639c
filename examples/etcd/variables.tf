# Your site: set these once, in terraform.tfvars.

variable "machines" {
  description = "The Debian machines a to f."
  type = map(object({
    address  = string
    user     = optional(string)
    ssh_port = optional(number, 22)
    ports    = optional(map(number), {})
  }))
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

variable "members" {
  description = "The machines that run etcd."
  type        = list(string)
}

variable "flags" {
  type    = map(string)
  default = {}
}

variable "lost" {
  description = "The machines that are off, and stay off."
  type        = set(string)
  default     = []
}

variable "protect" {
  type    = bool
  default = true
}
