variable "name" {
  description = "Names the cluster. Its nodes are the instances <name>.<node>."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[A-Za-z0-9_-]{1,30}$", var.name))
    error_message = "The name holds up to 30 letters, digits, _ and -."
  }
}

variable "nodes" {
  description = "The servers, by name. Each listens on its address. A node's protect wins over the module's."
  type = map(object({
    host    = string
    address = string
    port    = optional(number, 5432)
    package = optional(string)
    protect = optional(bool)
  }))
  nullable = false

  validation {
    condition     = alltrue([for name in keys(var.nodes) : can(regex("^[A-Za-z0-9_-]{1,30}$", name))])
    error_message = "A node's name holds up to 30 letters, digits, _ and -."
  }
  validation {
    condition     = alltrue([for node in var.nodes : can(regex("^[A-Za-z0-9_.:-]+$", node.address)) && !contains(["0.0.0.0", "::"], node.address)])
    error_message = "A node's address is the one host name or IP address at which the other nodes reach it."
  }
  validation {
    condition     = alltrue([for node in var.nodes : node.port >= 1024 && node.port <= 65535 && floor(node.port) == node.port])
    error_message = "A node's port is a whole number from 1024 to 65535."
  }
  validation {
    condition     = length(distinct([for node in var.nodes : [node.address, node.port]])) == length(var.nodes)
    error_message = "Two nodes have the same address and port."
  }
}

variable "primary" {
  description = "The node on which the database starts. A new value asks for a switchover. After a failover, an apply moves nothing back."
  type        = string
  nullable    = false
}

variable "synchronous_standbys" {
  description = "How many standbys must have a commit on disk before it is acknowledged. With 0, a failover can lose acknowledged rows."
  type        = number
  default     = 1
  nullable    = false

  validation {
    condition     = can(regex("^[0-9]+$", var.synchronous_standbys))
    error_message = "The number of synchronous standbys is a whole number, 0 or more."
  }
}

variable "database" {
  description = "A database to create, with the user that owns it. password_secret is a key of the provider's secrets."
  type        = object({ name = string, user = string, password_secret = string })
  nullable    = false

  validation {
    condition     = alltrue([for name in [var.database.name, var.database.user] : can(regex("^[A-Za-z0-9_]{1,63}$", name))])
    error_message = "The names of the database and of its user hold up to 63 letters, digits and _."
  }
  validation {
    condition = !anytrue([for name in [var.database.name, var.database.user] :
      can(regex("^(postgres|template[01]|replicator|pgbouncer|public|none|pg_.*)$", name))
    ])
    error_message = "These names are taken: postgres, template0, template1, replicator, pgbouncer, public, none, and all that start with pg_."
  }
}

variable "databases" {
  description = "Further databases, by name. The owner is one of `users`, and by default the user of `database`."
  type        = map(object({ owner = optional(string) }))
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name in keys(var.databases) : can(regex("^[A-Za-z0-9_]{1,63}$", name)) && !can(regex("^(postgres|template[01]|pgbouncer)$", name))])
    error_message = "A database's name holds up to 63 letters, digits and _, and is none of postgres, template0, template1 and pgbouncer."
  }
}

variable "users" {
  description = "Further users, by name. Each can log in to the databases that it owns or lists, and with none of those to `database`."
  type        = map(object({ password_secret = string, databases = optional(list(string), []) }))
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name in keys(var.users) : can(regex("^[A-Za-z0-9_]{1,63}$", name)) && !can(regex("^(postgres|replicator|pgbouncer|public|none|pg_.*)$", name))])
    error_message = "A user's name holds up to 63 letters, digits and _. These are taken: postgres, replicator, pgbouncer, public, none, and all that start with pg_."
  }
}

variable "etcd" {
  description = "The hosts of the etcd cluster in which Patroni elects the primary, as keys of the assembly's hosts. By default those of the nodes."
  type        = list(string)
  default     = null

  validation {
    condition     = var.etcd == null || try(length(compact(var.etcd)) > 0 && length(distinct(compact(var.etcd))) == length(compact(var.etcd)), false)
    error_message = "Name at least one host, and each only once."
  }
}

variable "tls" {
  description = "The certificate of all servers in PEM, and the key of the provider's secrets that holds its private key. With ca, a pooler verifies it."
  type        = object({ certificate = string, key_secret = string, ca = optional(string), required = optional(bool, true) })
  default     = null
}

variable "backup" {
  description = "pgBackRest's own options, such as repo1-path. secrets has options too, with keys of the provider's secrets. schedule is a calendar expression of systemd, daily by default."
  type        = object({ options = map(string), secrets = optional(map(string), {}), schedule = optional(string) })
  default     = null

  validation {
    condition = alltrue([for name, value in try(merge(var.backup.options, var.backup.secrets), {}) :
      can(regex("^[a-z][a-z0-9-]*$", name)) && (value == null || can(regex("^[^\r\n]+$", value)))
    ])
    error_message = "An option has pgBackRest's name for it, without dashes in front, and a value of one line."
  }
  validation {
    condition     = !anytrue([for name in try(keys(merge(var.backup.options, var.backup.secrets)), []) : can(regex("^(pg[0-9]*-.*|repo[0-9]+-host.*|config.*|backup-standby)$", name))])
    error_message = "The module sets the options pg* and config* itself. It takes each backup on the primary's machine, so repo*-host and backup-standby are not supported."
  }
  validation {
    condition     = var.backup == null || anytrue([for name in try(keys(var.backup.options), []) : can(regex("^repo[0-9]+-(path|type)$", name))])
    error_message = "Say where the backups go, with repo1-path or repo1-type in options."
  }
  validation {
    condition     = can(regex("^[A-Za-z0-9 *,./:~_+-]+$", try(coalesce(var.backup.schedule), "daily")))
    error_message = "The schedule is a calendar expression of systemd, such as daily or \"Sun 02:00\"."
  }
}

variable "restore" {
  description = "Takes the whole cluster back to a time, once for each id. Without a time it goes to the end of the archive."
  type        = object({ id = string, time = optional(string) })
  default     = null

  validation {
    condition     = var.restore == null || can(regex(".", var.restore.id))
    error_message = "The id is any text that no earlier restore has had."
  }
  validation {
    condition = try(var.restore.time, null) == null || can(regex(
      "^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)? ?(Z|UTC|[+-][0-9]{2}(:?[0-9]{2})?)$", trimspace(var.restore.time)
    ))
    error_message = "The time names its zone, as in \"2026-03-01 14:30:00+00\" or \"2026-03-01T14:30:00Z\"."
  }
}

variable "replication_password_secret" {
  description = "The key of the provider's secrets with which the nodes log in to each other."
  type        = string
  nullable    = false
}

variable "networks" {
  description = "Where the other nodes and the clients connect from: CIDR blocks, or samenet for the server's own subnets."
  type        = list(string)
  default     = ["samenet"]
  nullable    = false

  validation {
    condition     = length(var.networks) > 0 && alltrue([for network in var.networks : network == "samenet" || can(cidrhost(network, 0))])
    error_message = "Give at least one network, each as a CIDR block such as 10.0.0.0/24, or as samenet."
  }
}

variable "settings" {
  description = "Entries of postgresql.conf, without quotes. A change is a reload, or restarts one node at a time if PostgreSQL needs that."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for name, value in var.settings : can(regex("^[a-z_][a-z0-9_.]*$", name)) && (value == null || can(regex("^[^\r\n]*$", value)))])
    error_message = "A setting has a name in lower case, and a value of one line."
  }
  validation {
    condition = !anytrue([for name in keys(var.settings) : can(regex(
      "^(include.*|data_directory|.*_(pid|trigger)_file|(config|hba|ident)_file|listen_addresses|port|unix_socket_.*|cluster_name|lc_messages|logging_collector|log_destination|hot_standby|primary_.*|recovery_(target.*|min_apply_delay)|synchronous_standby_names)$",
      name
    ))])
    error_message = "A setting may not be one that the module relies on: where the server keeps its files and its log, where it listens and how it replicates."
  }
  validation {
    condition     = contains(["on", "remote_apply"], coalesce(lookup(var.settings, "synchronous_commit", null), "on")) && lookup(var.settings, "wal_level", "replica") != "minimal"
    error_message = "synchronous_commit must be on or remote_apply, and wal_level cannot be minimal. For asynchronous standbys, set synchronous_standbys = 0."
  }
  validation {
    condition = alltrue([for name, least in {
      max_connections = 25, max_wal_senders = 3, max_replication_slots = 4, max_worker_processes = 2, max_locks_per_transaction = 32, max_prepared_transactions = 0
    } : lookup(var.settings, name, null) == null || try(parseint(var.settings[name], 10) >= least, false)])
    error_message = "These are whole numbers, and Patroni needs at least: max_connections 25, max_wal_senders 3, max_replication_slots 4, max_worker_processes 2, max_locks_per_transaction 32, max_prepared_transactions 0."
  }
}

variable "locale" {
  description = "The locale that the database is created with. A later change has no effect."
  type        = string
  default     = "C.UTF-8"
  nullable    = false
}

variable "protect" {
  description = "Refuse any plan that tears down a node or the cluster as a whole."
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
    condition     = can(regex("^[A-Za-z0-9_./ -]+$", var.directory))
    error_message = "The directory holds letters, digits, spaces, _, ., / and -."
  }
}

variable "bin_directory" {
  description = "Where PostgreSQL's programs are. By default Debian's place for the data's version, or for the latest one."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition     = can(regex("^(/.*)?$", var.bin_directory))
    error_message = "bin_directory is an absolute path."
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
  default     = "postgres"
  nullable    = false
}

variable "peer_wait_seconds" {
  description = "How long a node waits for etcd or a primary, or for a replay that makes no progress."
  type        = number
  default     = 60
  nullable    = false

  validation {
    condition     = can(regex("^[1-9][0-9]*$", var.peer_wait_seconds))
    error_message = "peer_wait_seconds is a whole number, 1 or more."
  }
}

variable "stop_wait_seconds" {
  description = "How long a clean shutdown may take. After that the server is stopped at once, and replays its log when it starts."
  type        = number
  default     = 60
  nullable    = false

  validation {
    condition     = can(regex("^[1-9][0-9]*$", var.stop_wait_seconds))
    error_message = "stop_wait_seconds is a whole number, 1 or more."
  }
}

variable "start_timeout" {
  description = "How long a start, a backup or a restore may take, including a copy of the whole database."
  type        = string
  default     = "6h"
  nullable    = false
}
