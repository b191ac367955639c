locals {
  look = merge(local.action.look, { estimate = "0.3s", outputs = ["sighting"] })

  # A failover makes the lookouts drift, and not the servers. So its repair only looks again, and tells the users.
  lookout = {
    description = "Tells from a node's machine which server is the primary"
    initial     = "absent"
    params = merge(
      { for name in ["directory", "os_user", "cluster", "node", "peer_wait"] : name => { applied_by = [] } },
      { program = { applied_by = [], kind = "file", default = local.program } },
    )
    transitions = {
      arrive     = merge(local.look, { from = "absent", to = "looking" })
      look       = merge(local.look, { from = "resting", to = "looking" })
      look_again = merge(local.look, { from = "looking", to = "looking" })
      rest       = { from = "looking", to = "resting" }
      leave      = { from = "resting", to = "absent", destructive = false }
    }
    # It rests while its node restarts, and its last sighting holds meanwhile.
    provides = { view = { during = ["resting", "looking"], data = ["sighting"] } }
    uses     = { node = { during = ["arrive", "look", "looking"], applied_by = ["arrive", "look", "look_again"] } }
    checks   = { looking = merge(local.action.check_leader, { fallback = "resting", healthy_within = var.peer_wait_seconds }) }
  }

  lookouts = { for name, node in var.nodes : "${var.name}-lookout.${name}" => {
    type        = "${var.name}_lookout"
    host        = node.host
    behaviors   = ["arrive"]
    params      = { directory = var.directory, os_user = var.os_user, cluster = var.name, node = "${var.name}.${name}", peer_wait = var.peer_wait_seconds }
    connections = { node = "${var.name}.${name}.patroni" }
  } }

  # Users hear of a drain or a removal before the node stops. So the other nodes have to take the lead from it first, and they
  # learn of that from its seat, which a restart leaves alone.
  seat = {
    description = "Says that a node is meant to run"
    initial     = "absent"
    params      = { node = { applied_by = [] } }
    transitions = {
      take  = { from = "absent", to = "taken" }
      leave = { from = "taken", to = "absent", destructive = false }
    }
    provides = { seat = { during = ["taken"], data = ["node"] } }
  }

  seats = { for name, node in var.nodes : "${var.name}-seat.${name}" => {
    type      = "${var.name}_seat"
    host      = node.host
    behaviors = ["take"]
    params    = { node = "${var.name}.${name}" }
  } }

  announced = {
    database  = var.database.name
    user      = var.database.user
    databases = join("\n", keys(local.owners))
    users     = join("\n", [for name, param in local.password_param : "${name} ${param}"])
    servers   = join("\n", [for name, node in var.nodes : "${var.name}.${name} ${node.address}:${node.port}"])
    ca        = try(coalesce(var.tls.ca), "")
  }

  locate = { run = file("${path.module}/scripts/locate.sh"), estimate = "0.05s", outputs = ["address", "port"] }

  cluster = {
    description = "A PostgreSQL cluster as a whole"
    initial     = "absent"
    params = merge(
      { for name in keys(local.announced) : name => { applied_by = ["watch", "announce"] } },
      { for name in keys(local.passwords) : name => { applied_by = ["watch", "announce"], kind = "secret" } },
    )
    transitions = {
      declare  = { from = "absent", to = "declared" }
      watch    = merge(local.locate, { from = "declared", to = "watching" })
      locate   = merge(local.locate, { from = "watching", to = "watching" })
      announce = { from = "watching", to = "watching" }
      unwatch  = { from = "watching", to = "declared" }
      forget   = { from = "declared", to = "absent", destructive = true }
    }
    provides = { primary = { during = ["watching"], data = concat(["address", "port"], keys(local.announced), keys(local.passwords)) } }
    uses = {
      # Users hear of an account only when the nodes have it.
      nodes    = { during = ["watch", "watching"], applied_by = ["watch", "announce"] }
      lookouts = { during = ["watch", "watching"], applied_by = ["watch", "locate"] }
    }
  }

  cluster_instance = {
    type       = "${var.name}_cluster"
    host       = "local"
    moved_from = var.name
    behaviors  = ["declare", "watch"]
    protect    = var.protect
    params     = merge(local.announced, local.passwords)
    connections = {
      nodes    = [for name in keys(local.nodes) : "${name}.member"]
      lookouts = [for name in keys(local.lookouts) : "${name}.view"]
    }
    max_unavailable = { nodes = 1, lookouts = length(var.nodes) }
  }
}
