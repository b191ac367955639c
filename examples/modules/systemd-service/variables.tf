variable "name" {
  description = "Names the type and the group. The instances are <name>.<replica>."
  type        = string
  nullable    = false
}

variable "replicas" {
  description = "Where the service runs. A replica's environment is added to the common one, and its package is a port of the package module."
  type = map(object({
    host        = string
    port        = optional(number)
    environment = optional(map(string), {})
    package     = optional(string)
  }))
  nullable = false

  validation {
    condition     = alltrue([for replica in var.replicas : replica.port == null ? true : replica.port >= 1 && replica.port <= 65535 && floor(replica.port) == replica.port])
    error_message = "A port is a whole number from 1 to 65535."
  }
}

variable "exec_start" {
  description = "The unit's ExecStart, in systemd's syntax. The program may be one in the release. Leave it out for a unit that exists."
  type        = string
  default     = null

  validation {
    condition     = var.exec_start == null ? true : can(regex("^[^\\r\\n]+$", replace(trimspace(var.exec_start), "/\\\\\\r?\\n/", " ")))
    error_message = "exec_start is one command. To continue it on the next line, end the line with a backslash."
  }
}

variable "unit" {
  description = "The unit's name, by default <name>.<replica>.service. Without exec_start it is one that exists, and is only enabled, started and watched."
  type        = string
  default     = null

  validation {
    condition     = var.unit == null ? true : can(regex("^[A-Za-z0-9_][A-Za-z0-9_.:@-]*$", var.unit))
    error_message = "This is not the name of a unit, such as nginx or nginx.service."
  }
}

variable "account" {
  description = "A system account that is made if missing, runs the service and its timers, and can read its files. Its home is /var/lib/<account>, and it is never removed."
  type        = string
  default     = null

  validation {
    condition     = var.account == null ? true : can(regex("^[A-Za-z_][A-Za-z0-9_-]{0,30}$", var.account))
    error_message = "An account's name holds up to 31 letters, digits, _ and -, and starts with a letter or _."
  }
}

variable "release" {
  description = "The local path of a directory, a .tar.gz or one program, or { path, sha256 } for one that the same apply builds. It is the working directory, and only root can write to it."
  type        = any
  default     = null
}

variable "files" {
  description = "Files by their path on the host. {{NAME}} in the content stands for that entry of secrets. With drift = false, the service may rewrite the file."
  type = map(object({
    content = string
    owner   = optional(string)
    group   = optional(string)
    mode    = optional(string)
    drift   = optional(bool, true)
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for path in keys(var.files) : can(regex("^/[^{}[:cntrl:]]+$", path))])
    error_message = "The path of a file starts with /, and holds no brace or control character."
  }
}

variable "packages" {
  description = "Debian packages. Missing ones are installed first, which starts and restarts no service. None is ever removed."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for name in var.packages : can(regex("^[a-z0-9][a-z0-9+.-]*[a-z0-9+]$", name))])
    error_message = "Give the names of Debian packages. To pin a version, use the package module."
  }
}

variable "validate" {
  description = "Shell text that must pass on new files before the service stops or reloads."
  type        = string
  default     = null
}

variable "reload" {
  description = "New files reload the unit, and do not restart it. Your own program gets SIGHUP, unless service_lines has an ExecReload."
  type        = bool
  default     = false
  nullable    = false
}

variable "service_lines" {
  description = "More lines for the [Service] section, such as MemoryMax=1G. They override the module's. To change a unit that exists, put a drop-in into files."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "ready" {
  description = "Shell text that succeeds once the service serves. By default it only has to survive a second."
  type        = string
  default     = "sleep 1"
  nullable    = false
}

variable "healthy" {
  description = "Shell text that succeeds while the service is well. With exit code 75 it is degraded, and is not restarted. Default: ready."
  type        = string
  default     = null
}

variable "timers" {
  description = "Jobs by name, which run on every replica. on is a calendar expression of systemd, and run is shell text."
  type        = map(object({ on = string, run = string }))
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name, timer in var.timers : can(regex("^[A-Za-z0-9_-]+$", name)) && can(regex("^[A-Za-z0-9*][A-Za-z0-9 *,./:~_+-]*$", trimspace(timer.on))) && timer.run != null])
    error_message = "A timer has a name of letters, digits, _ and -, one calendar expression such as \"daily\" or \"Mon 03:00\", and something to run."
  }
}

variable "rollout" {
  description = "How the replicas change. The keys are those of a group. By default one changes at a time, a failure reverts, and with exec_start each soaks for 10s."
  type = object({
    max_unavailable = optional(string)
    batches         = optional(list(string))
    batch_by        = optional(string)
    last            = optional(string)
    soak            = optional(string)
    on_failure      = optional(string, "revert")
  })
  default  = {}
  nullable = false
}

variable "environment" {
  description = "Environment variables."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "secrets" {
  description = "Environment variables whose values are keys of the provider's secrets. They must not be empty. Their names can also stand in files."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "connections" {
  description = "What the service needs, by use port: a list of instance.port. It sees them as USE_<PORT>_*."
  type        = map(list(string))
  default     = {}
  nullable    = false
}

variable "start_seconds" {
  description = "How long the service may take to be ready."
  type        = number
  default     = 120
  nullable    = false

  validation {
    condition     = var.start_seconds > 0
    error_message = "start_seconds is more than 0."
  }
}

variable "unit_directory" {
  description = "Where the units and the environment file are written."
  type        = string
  default     = "/etc/systemd/system"
  nullable    = false

  validation {
    condition     = can(regex("^/[^%*?\\[\\\\[:cntrl:]]*$", var.unit_directory))
    error_message = "unit_directory starts with /, and holds none of % * ? [ \\, which mean something in a unit."
  }
}

variable "sudo" {
  description = "Run the actions as root."
  type        = bool
  default     = true
  nullable    = false
}
