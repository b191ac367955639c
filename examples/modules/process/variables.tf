variable "name" {
  description = "Names the type. The instances are <name>.<replica>."
  type        = string
  nullable    = false
}

variable "replicas" {
  description = "Where the process runs. A replica's environment is added to the common one."
  type = map(object({
    host        = string
    port        = optional(number)
    environment = optional(map(string), {})
  }))
  nullable = false
}

variable "command" {
  description = "Shell text that runs the process in the foreground, such as: exec ./program --port $PORT"
  type        = string
  nullable    = false
}

variable "ready" {
  description = "Shell text that succeeds once the process serves. By default it only has to survive a second."
  type        = string
  default     = "sleep 1"
  nullable    = false
}

variable "program" {
  description = "A local file that is copied to each replica as ./program."
  type        = string
  default     = null
}

variable "environment" {
  description = "Environment variables."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "secrets" {
  description = "Environment variables whose values are keys of the provider's secrets."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "connections" {
  description = "What the process needs, by use port: a list of instance.port. It sees them as USE_<PORT>_*."
  type        = map(list(string))
  default     = {}
  nullable    = false
}

variable "start_seconds" {
  description = "How long the process may take to be ready."
  type        = number
  default     = 60
  nullable    = false
}

variable "stop_seconds" {
  description = "How long the process has between SIGTERM and SIGKILL."
  type        = number
  default     = 30
  nullable    = false
}

variable "directory" {
  description = "Each replica runs in <directory>/<instance>. A relative path starts in the login directory."
  type        = string
  default     = ".local/state/concerto-processes"
  nullable    = false

  validation {
    condition     = can(regex("^[^\r\n]+$", var.directory))
    error_message = "The directory is a path of one line."
  }
}

variable "healthy" {
  description = "Shell text that succeeds while the process is well. Refreshes, health gates and soaks run it."
  type        = string
  default     = "true"
  nullable    = false
}

variable "rollout" {
  description = "How the replicas change, in the output groups. The keys are those of a group."
  type = object({
    max_unavailable = optional(string)
    batches         = optional(list(string))
    batch_by        = optional(string)
    soak            = optional(string)
    on_failure      = optional(string)
  })
  default  = {}
  nullable = false
}
