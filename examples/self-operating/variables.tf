variable "machines" {
  description = "The machine named front runs HAProxy on first_port. The others run up to two servers each, on the six ports after it."
  type = map(object({
    address    = string
    ssh_port   = optional(number)
    user       = optional(string)
    first_port = optional(number, 8080)
  }))
}

variable "rate_per_server" {
  description = "How many requests a second one server should carry."
  type        = number
  default     = 50
}

variable "scale_down_after" {
  description = "How long the load must have been lower before servers are removed."
  type        = string
  default     = "5m"
}

variable "lost_after" {
  description = "How long a host may be silent before its servers run elsewhere."
  type        = string
  default     = "2m"
}

variable "directory" {
  description = "Where HAProxy keeps its files."
  type        = string
  default     = "/var/lib/concerto"
}

variable "sudo" {
  description = "Run HAProxy's actions as root."
  type        = bool
  default     = true
}
