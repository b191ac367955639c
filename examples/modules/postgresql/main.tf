locals {
  # Each script is these files, after lib.sh and daemon.sh.
  parts = {
    install       = ["install"]
    vet           = ["trial", "config", "vet"]
    start         = ["spawn", "config", "server", "start"]
    follow        = ["spawn", "config", "server", "history", "follow"]
    promote       = ["spawn", "config", "server", "history", "grant", "step_down", "promote"]
    demote        = ["spawn", "config", "server", "step_down", "demote"]
    reload        = ["spawn", "config", "server", "grant", "reload"]
    stop          = ["server", "stop"]
    remove        = ["remove"]
    check_primary = ["check_primary"]
    check_standby = ["check_standby"]
  }
  action = { for name, parts in local.parts : name => {
    run  = join("\n", [for part in concat(["lib", "daemon"], parts) : file("${path.module}/scripts/${part}.sh")])
    sudo = var.sudo
  } }
  boot = join("\n", [for part in ["lib", "daemon", "boot"] : file("${path.module}/scripts/${part}.sh")])

  follow  = merge(local.action.follow, { to = "standby", estimate = "0.5s", timeout = var.start_timeout })
  promote = merge(local.action.promote, { to = "primary", behavior = "promote", undo = "demote", estimate = "0.7s", timeout = var.start_timeout })
  reload  = merge(local.action.reload, { behavior = "reload", estimate = "0.1s", timeout = "5m" })
  stop    = { to = "stopped", behavior = "stop", estimate = "0.3s" }

  loads   = ["start", "reload_standby", "reload_primary"]
  started = ["detached", "standby", "primary"]

  node = {
    description = "A PostgreSQL server, as the primary or as a standby"
    initial     = "absent"
    params = {
      directory            = { applied_by = ["install"] }
      os_user              = { applied_by = ["install"] }
      bin_directory        = { applied_by = ["start"] }
      address              = { applied_by = ["start"] }
      port                 = { applied_by = ["start"] }
      settings             = { applied_by = ["start"] }
      synchronous          = { applied_by = local.loads }
      networks             = { applied_by = local.loads }
      database             = { applied_by = local.loads }
      user                 = { applied_by = local.loads }
      password             = { applied_by = local.loads, kind = "secret" }
      replication_password = { applied_by = local.loads, kind = "secret" }
      # A standby takes up a new primary by following it, and the primary by becoming it.
      primary    = { applied_by = ["join", "follow", "lead", "promote"] }
      unit_lines = { applied_by = ["start"], default = "KillSignal=SIGINT\nTimeoutStopSec=1h\nOOMPolicy=continue" }
      # Whenever this file changes, `vet` tries the new values before the server stops.
      inputs = { applied_by = ["start"], kind = "file", path = "{directory}/{instance}/inputs.json", drift = false, validate = local.action.vet.run }
      # A former primary asks these at boot.
      peers    = { applied_by = local.loads }
      boot     = { applied_by = [], kind = "file", default = local.boot }
      instance = { applied_by = [] }
      # The check of a standby tells by these that new settings are on their way.
      next_settings = { applied_by = [] }
      locale        = { applied_by = [] }
      peer_wait     = { applied_by = [] }
      stop_wait     = { applied_by = [] }
    }
    transitions = {
      install = merge(local.action.install, { from = "absent", to = "stopped", estimate = "0.1s" })
      # A detached server is read-only and follows nobody. It needs no primary, so all can start after a power cut.
      start = merge(local.action.start, { from = "stopped", to = "detached", undo = "stop", estimate = "0.3s", timeout = var.start_timeout })

      join    = merge(local.follow, { from = "detached" })
      follow  = merge(local.follow, { from = "standby" })
      lead    = merge(local.promote, { from = "detached" })
      promote = merge(local.promote, { from = "standby" })
      demote  = merge(local.action.demote, { from = "primary", to = "standby", estimate = "0.6s", timeout = var.start_timeout })

      reload_standby = merge(local.reload, { from = "standby", to = "standby" })
      reload_primary = merge(local.reload, { from = "primary", to = "primary" })

      stop         = merge(local.action.stop, local.stop, { from = "detached" })
      stop_standby = merge(local.action.stop, local.stop, { from = "standby" })
      stop_primary = merge(local.action.stop, local.stop, { from = "primary" })
      remove       = merge(local.action.remove, { from = "stopped", to = "absent", destructive = true, estimate = "0.1s" })
    }
    provides = {
      primary = { during = ["primary"], data = ["address", "port", "database", "user", "password"] }
      member  = { during = ["standby", "primary"] }
    }
    uses = {
      package = { during = concat(local.started, ["install", "start", "stop", "stop_standby", "stop_primary"]), applied_by = ["install", "start"] }
      # A standby needs the primary only while it attaches, so it stays up when the primary goes down.
      upstream = { during = ["join", "follow"], applied_by = [] }
      history  = { during = ["lead"], applied_by = [] }
    }
    claims = {
      "tcp:{port}"                   = local.started
      "assembly:${var.name}.primary" = ["primary"]
    }
    checks = {
      primary = merge(local.action.check_primary, { fallback = "stopped", undo = "stop" })
      standby = merge(local.action.check_standby, { fallback = "stopped", undo = "stop" })
    }
  }

  # Its group keeps all nodes but one up. It also remembers that the database
  # has been created, which a node on an empty machine cannot know.
  cluster = {
    description = "A PostgreSQL cluster as a whole"
    initial     = "absent"
    transitions = {
      declare = {
        from = "absent", to = "declared", estimate = "0.05s", outputs = ["created"]
        run  = "echo created=no >>\"$CONCERTO_OUTPUT\""
      }
      watch = {
        from = "declared", to = "watching", estimate = "0.05s", outputs = ["created"]
        run  = "echo created=yes >>\"$CONCERTO_OUTPUT\""
      }
      unwatch = { from = "watching", to = "declared" }
      forget  = { from = "declared", to = "absent", destructive = true }
    }
    provides = { history = { during = ["declared", "watching"], data = ["created"] } }
    uses     = { nodes = { during = ["watch", "watching"], applied_by = [] } }
  }

  primary  = "${var.name}.${var.primary}.primary"
  standbys = [for name in keys(var.nodes) : name if name != var.primary]
  servers  = { for name, node in var.nodes : name => "${var.name}.${name}=${node.address}:${node.port}" }
  settings = join("\n", [for name, value in var.settings : "${name} = '${replace(replace(value, "\\", "\\\\"), "'", "''")}'" if value != null])

  nodes = { for name, node in var.nodes : "${var.name}.${name}" => {
    type      = "${var.name}_node"
    host      = node.host
    behaviors = ["install", "start", name == var.primary ? "promote" : "join"]
    protect   = coalesce(node.protect, var.protect)
    params = {
      instance             = "${var.name}.${name}"
      inputs               = { address = node.address, port = node.port, settings = local.settings, bin_directory = var.bin_directory }
      directory            = var.directory
      os_user              = var.os_user
      bin_directory        = var.bin_directory
      address              = node.address
      port                 = node.port
      settings             = local.settings
      next_settings        = local.settings
      synchronous          = var.synchronous_standbys
      networks             = join("\n", var.networks)
      database             = var.database.name
      user                 = var.database.user
      password             = var.database.password_secret
      replication_password = var.replication_password_secret
      locale               = var.locale
      primary              = lookup(local.servers, var.primary, "")
      peers                = join(" ", [for other, server in local.servers : server if other != name])
      peer_wait            = var.peer_wait_seconds
      stop_wait            = var.stop_wait_seconds
    }
    connections = {
      package  = compact([node.package])
      upstream = name == var.primary ? null : local.primary
      history  = "${var.name}.history"
    }
  } }

  watcher = {
    type            = "${var.name}_cluster"
    host            = "local"
    behaviors       = ["declare", "watch"]
    protect         = var.protect
    connections     = { nodes = [for name in keys(var.nodes) : "${var.name}.${name}.member"] }
    max_unavailable = { nodes = 1 }
  }
}
