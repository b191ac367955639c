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
    condition     = can(regex("^[A-Za-z0-9_.:-]+$", var.address))
    error_message = "The address is one host name or IP address."
  }
}

variable "port" {
  description = "The port to listen on."
  type        = number
  default     = 6432
  nullable    = false

  validation {
    condition     = var.port >= 1024 && var.port <= 65535 && floor(var.port) == var.port
    error_message = "The port is a whole number from 1024 to 65535."
  }
}

variable "primary" {
  description = "A provide port, as instance.port, whose data has a port, a database, a user and a password."
  type        = string
  nullable    = false
}

variable "drain_seconds" {
  description = "How long transactions under way may take to finish, at a pause or a stop. New ones wait meanwhile."
  type        = number
  default     = 3
  nullable    = false

  validation {
    condition     = var.drain_seconds > 0
    error_message = "drain_seconds must be more than 0."
  }
}

variable "settings" {
  description = "Entries of the [pgbouncer] section, such as pool_mode. A change restarts the pooler."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition = alltrue([for name, value in var.settings :
      can(regex("^[a-z_]+$", name)) && (value == null || can(regex("^[^\r\n]*$", value))) &&
      !can(regex("^(listen_(addr|port)|unix_socket_.*|auth_(type|file)|pidfile|logfile|user)$", name))
    ])
    error_message = "A setting is one line, and may not be one that the module sets: where the pooler keeps its files, where it listens and how clients log in."
  }
}

variable "tls" {
  description = "The certificate that clients see, in PEM, and the key of the provider's secrets that holds its private key."
  type        = object({ certificate = string, key_secret = string, required = optional(bool, true) })
  default     = null
}

variable "packages" {
  description = "Ports of the package module that install PgBouncer and psql on the host."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "directory" {
  description = "The files are kept in <directory>/<name>. A relative path starts in the login directory."
  type        = string
  default     = "/var/lib/concerto"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_./ -]+$", var.directory))
    error_message = "The directory holds letters, digits, spaces, _, ., / and -."
  }
}

variable "sudo" {
  description = "Run the actions as root."
  type        = bool
  default     = true
  nullable    = false
}

variable "os_user" {
  description = "The account of the pooler, when the actions run as root."
  type        = string
  default     = "postgres"
  nullable    = false
}
