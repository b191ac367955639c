locals {
  # PostgreSQL reads these only when it starts. The settings of extensions, with a dot in their names, count among them.
  read_at_start = join("|", [
    "archive_mode", "autovacuum_(max_workers|worker_slots|(multixact_)?freeze_max_age)", "bonjour.*", "data_sync_retry", "debug_io_direct",
    "(dynamic_)?shared_memory_type", "huge_page.*", "ignore_invalid_pages", "io_(method|max_.*)", "jit_provider", "min_dynamic_shared_memory",
    "max_(connections|files_per_process|(pred_)?locks_per_transaction|logical_replication_workers|notify_queue_pages|prepared_transactions)",
    "max_(active_replication_origins|replication_slots|wal_senders|worker_processes)", "old_snapshot_threshold", "(superuser_)?reserved_connections",
    "(shared|wal|commit_timestamp|multixact_.*|notify|serializable|(sub)?transaction)_buffers", "shared_preload_libraries",
    "track_(activity_query_size|commit_timestamp)", "wal_(decode_buffer_size|level|log_hints)", ".*[.].*",
  ])
  settings       = { for name, value in var.settings : name => value if value != null }
  start_settings = { for name, value in local.settings : name => value if can(regex("^(${local.read_at_start})$", name)) }

  backup_secrets = try({ for option, key in var.backup.secrets : option => key if key != null }, {})
  secrets = merge(
    local.passwords,
    { replication_password = var.replication_password_secret },
    { for option, key in local.backup_secrets : "backup_${option}" => key },
    { for tls in [var.tls] : "tls_key" => tls.key_secret if tls != null },
  )

  # What a running server takes in with a reload.
  loaded = {
    settings    = { for name, value in local.settings : name => value if !contains(keys(local.start_settings), name) }
    synchronous = var.synchronous_standbys
    networks    = var.networks
    members     = [for name in keys(var.nodes) : "${var.name}.${name}"]
    etcd        = local.stores
    accounts    = { owners = local.owners, access = local.access, passwords = local.password_param }
    tls         = try({ certificate = var.tls.certificate, required = var.tls.required }, {})
    backup      = try({ options = merge({ stanza = var.name }, var.backup.options), secrets = keys(local.backup_secrets) }, {})
    schedule    = var.backup == null ? "" : coalesce(var.backup.schedule, "default")
  }

  # The first release of this module ran its servers without Patroni, on these places.
  former_places = ["primary", "standby", "detached"]

  starts = concat(["start"], [for place in local.former_places : "adopt_${place}"])
  loads  = concat(local.starts, ["configure", "restore", "restore_stopped"])
  up     = concat(local.loads, ["running", "steer", "backup", "reseed", "stop"])
  long   = { timeout = var.start_timeout }
  stay   = { from = "running", to = "running" }

  certifying = concat(local.starts, ["restore", "restore_stopped"])

  node = {
    description = "A PostgreSQL server under Patroni"
    initial     = "absent"
    params = merge(
      { for name in ["directory", "os_user"] : name => { applied_by = ["install"] } },
      { for name in ["bin_directory", "address", "port", "api_port", "start_settings", "unit_lines"] : name => { applied_by = local.starts } },
      { for name in keys(local.loaded) : name => { applied_by = local.loads } },
      { for name in keys(local.secrets) : name => { applied_by = local.loads, kind = "secret" } },
      { for name in ["cluster", "node", "locale", "first_primary", "restore", "peer_wait", "stop_wait"] : name => { applied_by = [] } },
      {
        primary = { applied_by = ["steer"] }
        program = { applied_by = [], kind = "file", default = local.program }
        starter = { applied_by = [], kind = "file", default = file("${path.module}/program/starter.py") }
        # Whenever this file changes, `vet` tries the new values before the server stops.
        inputs = { applied_by = local.starts, kind = "file", path = "{directory}/{node}/inputs.json", drift = false, validate = local.action.vet.run }
      },
    )
    transitions = merge(
      {
        install   = merge(local.action.install, { from = "absent", to = "stopped", estimate = "0.1s", locks = ["apt"], outputs = ["restored"] })
        start     = merge(local.action.start, local.long, { from = "stopped", to = "running", estimate = "8s", undo = "halt" })
        configure = merge(local.action.configure, local.long, local.stay, { estimate = "2s" })
        steer     = merge(local.action.steer, local.stay, { estimate = "2s", outputs = ["steered"] })
        backup    = merge(local.action.backup, local.long, local.stay, { estimate = "3s" })
        reseed    = merge(local.action.reseed, local.long, local.stay, { estimate = "8s" })
        stop      = merge(local.action.stop, { from = "running", to = "stopped", estimate = "3s" })
        halt      = merge(local.action.halt, { from = "running", to = "stopped", estimate = "1s" })
        remove    = merge(local.action.remove, { from = "stopped", to = "absent", estimate = "0.2s", destructive = true })
      },
      { for name, place in { restore = "running", restore_stopped = "stopped" } : name => merge(local.action.restore, local.long, {
        from = place, to = place, behavior = "restore", estimate = "15s", destructive = true, outputs = ["restored"]
      }) },
      { for place in local.former_places : "was_${place}" => { from = "stopped", to = place } },
      { for place in local.former_places : "adopt_${place}" => merge(local.action.start, local.long, {
        from = place, to = "running", behavior = "adopt", estimate = "8s", outputs = ["restored"], locks = ["assembly:${var.name}.adopt"]
      }) },
      { for place in local.former_places : "stop_${place}" => merge(local.action.halt, { from = place, to = "stopped", behavior = "stop", estimate = "1s" }) },
    )
    manual_behaviors = concat(["backup", "restore", "reseed", "halt"], [for place in local.former_places : "was_${place}"])
    provides = {
      member  = { during = concat(["running"], local.former_places), data = concat(["accounts", "tls"], keys(local.passwords)) }
      patroni = { during = ["running"], data = ["primary", "restored", "steered"] }
    }
    uses = {
      package = { during = concat(local.up, local.former_places, ["install"]), applied_by = concat(["install"], local.starts) }
      key     = { during = local.certifying, applied_by = [] }
      keeper  = { during = local.certifying, applied_by = [] }
      etcd    = { during = local.up, applied_by = [] }
      seats   = { during = ["running", "steer"], applied_by = ["steer"] }
      # A drain that the node refuses must leave its machine's etcd running too.
      own_etcd = { during = ["running", "stop"], applied_by = [] }
      # Patroni would abort on a standby, or lead from it, before it has adopted the primary.
      upstream = { during = ["adopt_standby", "adopt_detached"], applied_by = [] }
    }
    claims = { "tcp:{port}" = concat(["running"], local.former_places), "tcp:{api_port}" = ["running"] }
    checks = {
      running = merge(local.action.check, { fallback = "stopped", undo = "halt", timeout = "60s", healthy_within = var.peer_wait_seconds })
    }
  }

  started = { for name, node in var.nodes : name => {
    bin_directory  = var.bin_directory
    address        = node.address
    port           = node.port
    api_port       = local.ports[name].api
    start_settings = local.start_settings
  } }

  nodes = { for name, node in var.nodes : "${var.name}.${name}" => {
    type      = "${var.name}_node"
    host      = node.host
    behaviors = ["install", "start"]
    protect   = coalesce(node.protect, var.protect)
    triggers  = { for restore in [var.restore] : "restore" => restore.id if restore != null }
    params = merge(local.started[name], local.loaded, local.secrets, {
      inputs        = local.started[name]
      cluster       = var.name
      node          = "${var.name}.${name}"
      directory     = var.directory
      os_user       = var.os_user
      locale        = var.locale
      primary       = "${var.name}.${var.primary}"
      first_primary = "${var.name}.${var.primary}"
      restore       = try({ id = var.restore.id, time = var.restore.time }, {})
      peer_wait     = var.peer_wait_seconds
      stop_wait     = var.stop_wait_seconds
      unit_lines    = "TimeoutStopSec=90\nOOMPolicy=continue"
    })
    connections = {
      package  = compact([node.package])
      key      = "${var.name}-key.key"
      keeper   = "${var.name}-keeper.${name}.kept"
      etcd     = [for store in keys(local.stores) : "${var.name}-etcd.${store}.client"]
      seats    = [for name in keys(local.seats) : "${name}.seat"]
      own_etcd = [for store in keys(local.stores) : "${var.name}-etcd.${store}.client" if store == name]
      upstream = name == var.primary ? null : "${var.name}.${var.primary}.patroni"
    }
    max_unavailable = { seats = length(var.nodes) }
  } }

  node_group = {
    members = [for name in concat([for name in keys(var.nodes) : name if name != var.primary], [var.primary]) : "${var.name}.${name}"]
    last    = local.action.last.run
    # A cap of 1 would refuse even a reload while one node is lost. The cluster's own list caps the restarts.
    max_unavailable = length(var.nodes)
    batches         = [for node in var.nodes : 1]
  }
}
