locals {
  # Each script follows lib.sh and the other files whose functions it calls.
  needs = {
    install     = []
    vet         = ["daemon", "trial", "accounts", "config"]
    start_alone = ["daemon", "spawn", "accounts", "config", "server"]
    start       = ["daemon", "spawn", "accounts", "config", "server", "galera"]
    boot_alone  = []
    boot        = ["galera"]
    grant       = ["daemon", "accounts"]
    stop        = ["daemon", "accounts"]
    remove      = ["daemon"]
    check       = ["daemon"]
  }
  script = { for name, parts in local.needs :
    name => join("\n", [for part in concat(["lib"], parts, [name]) : file("${path.module}/scripts/${part}.sh")])
  }

  starts  = ["start_alone", "start"]
  grants  = concat(local.starts, ["grant_alone", "grant"])
  serving = ["alone", "member"]
  in_use  = concat(local.serving, local.grants, ["install", "stop_alone", "stop"])

  # Leaving one by one lets Galera mark the last node as the one to bootstrap from.
  stop   = { behavior = "stop", run = local.script.stop, sudo = var.sudo, estimate = "3s", locks = ["assembly:${var.name}-stop"] }
  grant  = { behavior = "grant", run = local.script.grant, sudo = var.sudo, estimate = "0.1s", timeout = "5m" }
  remove = { behavior = "remove", run = local.script.remove, sudo = var.sudo, estimate = "0.1s", to = "absent", destructive = true }

  unit_lines = "ExecStop=-/bin/sh before_stop $MAINPID\nTimeoutStopSec=infinity\nTasksMax=infinity"

  node = {
    description = "A MariaDB server, alone or in a Galera cluster"
    initial     = "absent"
    params = {
      directory      = { applied_by = ["install"] }
      os_user        = { applied_by = ["install"] }
      address        = { applied_by = local.starts }
      port           = { applied_by = local.starts }
      settings       = { applied_by = local.starts }
      cluster_name   = { applied_by = ["start"] }
      cluster_port   = { applied_by = ["start"] }
      galera_options = { applied_by = ["start"] }
      galera_library = { applied_by = ["start"] }
      database       = { applied_by = local.grants }
      user           = { applied_by = local.grants }
      password       = { applied_by = local.grants, kind = "secret" }
      unit_lines     = { applied_by = local.starts, default = local.unit_lines }
      # Whenever this file changes, `vet` tries the new values before the server stops.
      inputs     = { applied_by = local.starts, kind = "file", path = "{directory}/{instance}/inputs.json", drift = false, validate = local.script.vet }
      instance   = { applied_by = [] }
      clustered  = { applied_by = [] }
      boot       = { applied_by = [], kind = "file", default = local.script.boot }
      boot_alone = { applied_by = [], kind = "file", default = local.script.boot_alone }
      # A running node learns of its peers from Galera, so these restart nothing.
      peers     = { applied_by = [] }
      seed      = { applied_by = [] }
      peer_wait = { applied_by = [] }
    }
    transitions = {
      install = { from = "absent", to = "prepared", run = local.script.install, sudo = var.sudo, estimate = "0.1s" }

      start_alone = {
        from = "prepared", to = "alone", behavior = "standalone", undo = "stop_alone"
        run  = local.script.start_alone, sudo = var.sudo, estimate = "3s", timeout = var.start_timeout
      }
      grant_alone  = merge(local.grant, { from = "alone", to = "alone" })
      stop_alone   = merge(local.stop, { from = "alone", to = "prepared", estimate = "0.5s" })
      remove_alone = merge(local.remove, { from = "prepared" })

      # No way leads back: a node that ran alone again would take writes that its peers never see.
      enlist = { from = "prepared", to = "enlisted", behavior = "cluster" }
      start = {
        from = "enlisted", to = "member", behavior = "cluster", undo = "stop"
        run  = local.script.start, sudo = var.sudo, estimate = "5s", timeout = var.start_timeout
        # A join fails if the node that it copies from leaves meanwhile.
        retries = 1, retry_delay = "1s"
      }
      grant  = merge(local.grant, { from = "member", to = "member" })
      stop   = merge(local.stop, { from = "member", to = "enlisted" })
      remove = merge(local.remove, { from = "enlisted" })
    }
    provides = {
      sql   = { during = local.serving, data = ["address", "port", "database", "user"] }
      donor = { during = ["member"] }
    }
    uses = {
      package = { during = local.in_use }
      # Only a new node waits for the seed. Later on, any running peer will do.
      donor   = { during = ["enlist"], applied_by = [] }
      history = { during = local.starts, applied_by = [] }
    }
    claims = { "tcp:{port}" = local.serving, "tcp:{cluster_port}" = ["member"] }
    checks = {
      alone  = { run = local.script.check, sudo = var.sudo, fallback = "prepared", undo = "stop_alone" }
      member = { run = local.script.check, sudo = var.sudo, fallback = "enlisted", undo = "stop" }
    }
  }

  # Its group keeps all nodes but one up. It also remembers that the database
  # has been created, which a node on an empty machine cannot know.
  cluster = {
    description = "A MariaDB cluster as a whole"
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

  sql  = [for name in keys(var.nodes) : "${var.name}.${name}.sql"]
  mode = var.standalone ? "standalone" : "cluster"

  # A value that is in quotes already is taken as my.cnf would take it.
  settings = join("\n", [for option, value in var.settings : format(
    "%s = %s", option, can(regex("^(\"[^\"]*\"|'[^']*')$", value)) ? value : "\"${replace(value, "/[\\\\\"]/", "\\$0")}\""
  ) if value != null])
  galera_options = join("", [for option, value in var.galera_options : ";${option}=${value}" if value != null])

  nodes = { for name, node in var.nodes : "${var.name}.${name}" => {
    type      = "${var.name}_node"
    host      = node.host
    behaviors = concat(["install", local.mode], var.running ? [] : ["stop"])
    protect   = var.protect && name == var.seed
    params = {
      inputs         = [node.address, node.port, local.settings, var.standalone ? null : [node.cluster_port, local.galera_options, var.galera_library]]
      instance       = "${var.name}.${name}"
      clustered      = !var.standalone
      directory      = var.directory
      os_user        = var.os_user
      address        = node.address
      port           = node.port
      settings       = local.settings
      cluster_name   = var.name
      cluster_port   = node.cluster_port
      galera_options = local.galera_options
      galera_library = var.galera_library
      database       = var.database.name
      user           = var.database.user
      password       = var.database.password_secret
      peers          = join(" ", [for other, peer in var.nodes : "${peer.address},${peer.port},${peer.cluster_port}" if other != name])
      seed           = name == var.seed
      peer_wait      = var.peer_wait_seconds
    }
    connections = {
      package = compact([node.package])
      donor   = name == var.seed ? [] : ["${var.name}.${var.seed}.donor"]
      history = "${var.name}.history"
    }
  } }

  watcher = {
    type            = "${var.name}_cluster"
    host            = "local"
    behaviors       = concat(["declare", "watch"], var.running ? [] : ["unwatch"])
    protect         = var.protect
    connections     = { nodes = local.sql }
    max_unavailable = { nodes = 1 }
  }
}
