variable "name" {
  description = "Names the type. The instances are <name>.<replica>, and their units <name>.<replica>.service."
  type        = string
}

variable "replicas" {
  description = "Where the service runs. A replica's environment is added to the common one."
  type = map(object({
    host        = string
    port        = optional(number)
    environment = optional(map(string), {})
    package     = optional(string)
  }))
}

variable "exec_start" {
  description = "The unit's ExecStart, in systemd's syntax."
  type        = string
}

variable "service_lines" {
  description = "More lines for the [Service] section, such as User=shop. They override the module's."
  type        = list(string)
  default     = []
}

variable "ready" {
  description = "Shell text that succeeds once the service serves. By default it only has to survive a second."
  type        = string
  default     = "sleep 1"
}

variable "environment" {
  description = "Environment variables."
  type        = map(string)
  default     = {}
}

variable "secrets" {
  description = "Environment variables whose values are keys of the provider's secrets."
  type        = map(string)
  default     = {}
}

variable "connections" {
  description = "What the service needs, by use port: a list of instance.port. It sees them as USE_<PORT>_*."
  type        = map(list(string))
  default     = {}
}

variable "start_seconds" {
  description = "How long the service may take to be ready."
  type        = number
  default     = 120
}

variable "unit_directory" {
  description = "Where the unit and its environment file are written."
  type        = string
  default     = "/etc/systemd/system"
}

variable "sudo" {
  description = "Run the actions as root."
  type        = bool
  default     = true
}
