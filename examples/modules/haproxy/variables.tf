variable "name" {
  description = "Names the type and the instance."
  type        = string
}

variable "host" {
  description = "A key of the assembly's hosts."
  type        = string
}

variable "address" {
  description = "The address to listen on."
  type        = string
  default     = "0.0.0.0"
}

variable "port" {
  description = "The port to listen on."
  type        = number
  default     = 80
}

variable "backends" {
  description = "Provide ports, as instance.port, whose data has a port."
  type        = list(string)
}

variable "max_unavailable" {
  description = "How many backends may be drained at once."
  type        = number
  default     = 1
}

variable "health_path" {
  description = "The path that HAProxy polls on each backend."
  type        = string
  default     = "/"
}

variable "drain_seconds" {
  description = "How long requests under way may take to finish, at a reload or a stop."
  type        = number
  default     = 60
}

variable "frontend_lines" {
  description = "More lines for the frontend section."
  type        = list(string)
  default     = []
}

variable "backend_lines" {
  description = "More lines for the backend section."
  type        = list(string)
  default     = []
}

variable "package" {
  description = "A port of the package module that installs HAProxy on the host."
  type        = string
  default     = null
}

variable "directory" {
  description = "The files are kept in <directory>/<name>. A relative path starts in the login directory."
  type        = string
  default     = "/var/lib/concerto"
}

variable "sudo" {
  description = "Run the actions as root."
  type        = bool
  default     = true
}

variable "os_user" {
  description = "The account that HAProxy changes to, when the actions run as root."
  type        = string
  default     = "haproxy"
}
