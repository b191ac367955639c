variable "package" {
  description = "The Debian package. The instances are <package>.<host>, with _ for any + or . in its name."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[a-z0-9][a-z0-9+.-]+$", var.package))
    error_message = "This is not the name of a Debian package."
  }
}

variable "hosts" {
  description = "Keys of the assembly's hosts."
  type        = set(string)
  nullable    = false
}

variable "package_version" {
  description = "An exact version. By default an installed one is kept, and otherwise apt chooses."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9.+:~*-]*$", var.package_version))
    error_message = "This is not the version of a Debian package."
  }
}

variable "mask_units" {
  description = "Units to mask before a new installation, so that the package does not start its own service."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for unit in compact(var.mask_units) : can(regex("^[A-Za-z0-9_][A-Za-z0-9_.:@\\\\-]*$", unit))])
    error_message = "Each entry is the name of one unit, such as mariadb.service."
  }
}

variable "sudo" {
  description = "Run the actions as root."
  type        = bool
  default     = true
  nullable    = false
}
