variable "hosts" {
  description = "Keys of the assembly's hosts. Each runs one member, which listens on the host's address."
  type        = list(string)
  nullable    = false

  validation {
    condition     = length(var.hosts) > 0
    error_message = "A cluster needs at least one host. To remove the cluster, remove the module."
  }
}

variable "name" {
  description = "Names the type and the group. The instances are <name>.<host>."
  type        = string
  default     = "etcd"
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{1,32}$", var.name))
    error_message = "The name holds up to 32 letters, digits, _ and -."
  }
}

variable "flags" {
  description = "Flags of etcd, without their dashes in front. A change restarts one member at a time, and the leader last."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name, value in var.flags : can(regex("^[a-z][a-z0-9-]*$", name)) && (value == null || can(regex("^[^\r\n]*$", value)))])
    error_message = "A flag has a name such as snapshot-count, and a value of one line."
  }
  validation {
    condition = !anytrue([for name in keys(var.flags) : can(regex(
      "^(name|(data|wal)-dir|config-file|(listen|advertise|initial-advertise)-(client|peer)-urls|initial-cluster.*|discovery.*|proxy.*|force-new-cluster|strict-reconfig-check)$",
      name
    ))])
    error_message = "A flag may not be one that the module relies on: where the server keeps its data, where it listens and which cluster it is in."
  }
}

variable "ports" {
  description = "By host, other ports than 2379 and 2380."
  type        = map(object({ client = optional(number, 2379), peer = optional(number, 2380) }))
  default     = {}
  nullable    = false

  validation {
    condition = alltrue([for ports in var.ports : ports.client != ports.peer && alltrue([
      for port in values(ports) : port >= 1024 && port <= 65535 && floor(port) == port
    ]) if ports != null])
    error_message = "A member's ports are two different whole numbers from 1024 to 65535."
  }
}

variable "tls" {
  description = "Encrypts both ports. ca and each host's certificate are PEM text, and key_secret is a key of the provider's secrets."
  type        = object({ ca = string, members = map(object({ certificate = string, key_secret = string })) })
  default     = null
}

variable "root_password_secret" {
  description = "Turns authentication on. It is the key of the provider's secrets that holds the password of etcd's user root."
  type        = string
  default     = null
}

variable "restore" {
  description = "A local snapshot file, from which a new cluster starts."
  type        = string
  default     = null
}

variable "packages" {
  description = "The output installed of each package module that brings etcd and etcdctl to the hosts."
  type        = list(map(string))
  default     = []
  nullable    = false
}

variable "protect" {
  description = "Refuse to remove the whole cluster, as a destroy or a new name would. Single members can still leave."
  type        = bool
  default     = true
  nullable    = false
}

variable "bin_directory" {
  description = "Where etcd and etcdctl are, if not on the PATH."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^(/[^:]*)?$", var.bin_directory))
    error_message = "bin_directory is an absolute path without a colon."
  }
}

variable "directory" {
  description = "Each member keeps its files in <directory>/<instance>. A relative path starts in the login directory."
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
  description = "The account of the server, when the actions run as root."
  type        = string
  default     = "etcd"
  nullable    = false
}

variable "peer_wait_seconds" {
  description = "How long a member waits for a quorum, for the cluster to admit or release it, and to catch up."
  type        = number
  default     = 120
  nullable    = false

  validation {
    condition     = can(regex("^[1-9][0-9]*$", var.peer_wait_seconds))
    error_message = "peer_wait_seconds is a whole number, 1 or more."
  }
}
