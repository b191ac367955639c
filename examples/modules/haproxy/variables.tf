variable "name" {
  description = "Names the type and the instance."
  type        = string
  nullable    = false
}

variable "host" {
  description = "A key of the assembly's hosts."
  type        = string
  nullable    = false
}

variable "address" {
  description = "The address to listen on."
  type        = string
  default     = "0.0.0.0"
  nullable    = false

  validation {
    condition     = can(regex("^([A-Za-z0-9_.:-]+|[*]?)$", var.address))
    error_message = "The address is one host name or IP address."
  }
}

variable "port" {
  description = "The port to listen on. Default: 80, or 443 with tls."
  type        = number
  default     = null

  validation {
    condition     = contains([for port in [coalesce(var.port, 80)] : port >= 1 && port <= 65535 && floor(port) == port], true)
    error_message = "The port is a whole number from 1 to 65535."
  }
}

variable "tls" {
  description = "Serves HTTPS. certificate is PEM text, followed by its chain, and key_secret is a key of the provider's secrets."
  type        = object({ certificate = string, key_secret = string })
  default     = null

  validation {
    condition     = var.tls == null || can(regex("BEGIN CERTIFICATE", var.tls.certificate)) && !can(regex("PRIVATE KEY", var.tls.certificate))
    error_message = "The certificate is PEM text, as file() gives it, and holds no private key."
  }
}

variable "backends" {
  description = "Provide ports, as instance.port, whose data has a port."
  type        = list(string)
  nullable    = false
}

variable "max_unavailable" {
  description = "How many backends may be drained at once."
  type        = number
  default     = 1
  nullable    = false
}

variable "health_path" {
  description = "The path that HAProxy polls on each backend."
  type        = string
  default     = "/"
  nullable    = false

  validation {
    condition     = can(regex("^[!-~]+$", var.health_path))
    error_message = "The path is one word of ASCII. Percent-encode spaces and other characters."
  }
}

variable "drain_seconds" {
  description = "How long requests under way may take to finish, at a reload or a stop."
  type        = number
  default     = 60
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]+$", var.drain_seconds))
    error_message = "drain_seconds is a whole number."
  }
}

variable "frontend_lines" {
  description = "More lines for the frontend section."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "backend_lines" {
  description = "More lines for the backend section."
  type        = list(string)
  default     = []
  nullable    = false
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
  nullable    = false

  validation {
    condition     = can(regex("^[^\r\n]+$", var.directory))
    error_message = "The directory is a path of one line."
  }
}

variable "sudo" {
  description = "Run the actions as root."
  type        = bool
  default     = true
  nullable    = false
}

variable "os_user" {
  description = "The account that HAProxy changes to, when the actions run as root."
  type        = string
  default     = "haproxy"
  nullable    = false
}
