variable "name" {
  description = "Names the cluster. Its nodes are the instances <name>.<node>."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{1,32}$", var.name))
    error_message = "The name holds up to 32 letters, digits, _ and -."
  }
}

variable "nodes" {
  description = "The servers, by name. A node also uses the two ports that follow its cluster_port."
  type = map(object({
    host         = string
    address      = string
    port         = optional(number, 3306)
    cluster_port = optional(number, 4567)
    package      = optional(string)
  }))
  nullable = false

  validation {
    condition     = alltrue([for node in var.nodes : can(regex("^[A-Za-z0-9_.:*-]+$", node.address))])
    error_message = "A node's address is one host name or IP address."
  }
  validation {
    condition     = alltrue([for node in var.nodes : alltrue([for port in [node.port, node.cluster_port] : port >= 1 && port <= 65535 && floor(port) == port])])
    error_message = "A node's ports are whole numbers from 1 to 65535."
  }
}

variable "seed" {
  description = "The node that creates the database, that new nodes wait for, and that protect guards."
  type        = string
  nullable    = false
}

variable "standalone" {
  description = "Run the only node without Galera. It can become a cluster later, but not the reverse."
  type        = bool
  default     = false
  nullable    = false
}

variable "database" {
  description = "A database to create, with its user. password_secret is a key of the provider's secrets."
  type        = object({ name = string, user = string, password_secret = string })
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_]+$", var.database.name)) && can(regex("^[A-Za-z0-9_]+$", var.database.user))
    error_message = "The names of the database and of its user hold letters, digits and _."
  }
  validation {
    condition     = !contains(["cluster_status", "public"], lower(var.database.user)) && !contains(["mysql", "sys", "information_schema", "performance_schema"], lower(var.database.name))
    error_message = "The users cluster_status and PUBLIC are taken, as are the databases mysql, sys, information_schema and performance_schema."
  }
}

variable "settings" {
  description = "Server options, as in the [mariadbd] section. A change restarts one node at a time."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition = alltrue([for name, value in var.settings :
      can(regex("^[a-z0-9_-]+$", name)) && !can(regex("[\r\n]", value)) && !can(regex(
        "^(loose_)?(datadir|socket|pid_file|port|bind_address|user|log_error|wsrep_(on|new_cluster|start_position|cluster_.*|node_.*|provider(_options)?))$",
        replace(name, "-", "_")
      ))
    ])
    error_message = "A setting is one line, and may not be one that the module sets: where the server keeps its files, where it listens and which cluster it is in."
  }
}

variable "galera_options" {
  description = "Entries of wsrep_provider_options, such as gcache.size."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name, value in var.galera_options : can(regex("^[a-z0-9_.]+$", name)) && !can(regex("[;\\\\\r\n]", value))])
    error_message = "An option has a name such as gcache.size, and a value of one line without ; or a backslash."
  }
}

variable "galera_library" {
  description = "The Galera provider on the hosts."
  type        = string
  default     = "/usr/lib/galera/libgalera_smm.so"
  nullable    = false
}

variable "protect" {
  description = "Refuse any plan that tears down the seed or the cluster as a whole."
  type        = bool
  default     = true
  nullable    = false
}

variable "running" {
  description = "False stops every node and keeps its data."
  type        = bool
  default     = true
  nullable    = false
}

variable "directory" {
  description = "Each node keeps its files in <directory>/<instance>. A relative path starts in the login directory."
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
  default     = "mysql"
  nullable    = false
}

variable "peer_wait_seconds" {
  description = "How long a node that may not bootstrap looks for a running cluster."
  type        = number
  default     = 120
  nullable    = false
}

variable "start_timeout" {
  description = "How long a start may take, including the copy of the whole database to a new node."
  type        = string
  default     = "6h"
  nullable    = false
}
