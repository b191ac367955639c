locals {
  # Each script follows the files whose functions it calls.
  needs = {
    install = ["lib"]
    start   = ["lib", "cluster", "server"]
    stop    = ["lib", "server"]
    leave   = ["lib", "cluster", "server"]
    evict   = ["lib", "cluster"]
    check   = ["lib"]
    last    = ["lib"]
  }
  script = { for name, parts in local.needs :
    name => join("\n", [for part in concat(parts, [name]) : file("${path.module}/scripts/${part}.sh")])
  }

  leave = { to = "absent", run = local.script.leave, sudo = var.sudo, estimate = "1s" }

  type = {
    description = "A member of an etcd cluster"
    initial     = "absent"
    params = {
      directory     = { applied_by = ["install"] }
      os_user       = { applied_by = ["install"] }
      peer_port     = { applied_by = ["install"] }
      client_port   = { applied_by = ["start"] }
      flags         = { applied_by = ["start"] }
      bin_directory = { applied_by = ["start"] }
      cluster_name  = { applied_by = [] }
      peer_wait     = { applied_by = [] }
    }
    transitions = {
      install = { from = "absent", to = "stopped", run = local.script.install, sudo = var.sudo, estimate = "0.1s" }
      start   = { from = "stopped", to = "running", run = local.script.start, sudo = var.sudo, estimate = "2s", undo = "stop" }
      stop    = { from = "running", to = "stopped", run = local.script.stop, sudo = var.sudo, estimate = "0.2s" }
      # A member leaves without stopping first: the second of two could not be removed otherwise.
      leave  = merge(local.leave, { from = "running" })
      remove = merge(local.leave, { from = "stopped" })
    }
    provides = { client = { during = ["running"], data = ["client_port"] } }
    uses     = { packages = { during = ["install", "start", "running", "stop", "leave", "remove"], applied_by = ["start"] } }
    claims   = { "tcp:{client_port}" = ["running"], "tcp:{peer_port}" = ["running"] }
    checks = { running = {
      run = local.script.check, sudo = var.sudo, fallback = "stopped", undo = "stop", timeout = "20s", healthy_within = var.peer_wait_seconds
    } }
  }

  # A member cannot be protected, since any of them may leave. This stands for the cluster as a whole.
  guard_type = {
    description = "An etcd cluster as a whole"
    initial     = "absent"
    transitions = {
      declare = { from = "absent", to = "declared" }
      forget  = { from = "declared", to = "absent" }
    }
  }
  guard = { type = "${var.name}_cluster", host = "local", behaviors = ["declare"], protect = var.protect }

  members = [for host in var.hosts : "${var.name}.${host}"]

  instances = { for host in var.hosts : "${var.name}.${host}" => {
    type      = var.name
    host      = host
    behaviors = ["install", "start"]
    params = {
      directory     = var.directory
      os_user       = var.os_user
      peer_port     = try(var.ports[host].peer, 2380)
      client_port   = try(var.ports[host].client, 2379)
      flags         = join("\n", [for name, value in var.flags : "--${name}=${value}"])
      bin_directory = var.bin_directory
      cluster_name  = var.name
      peer_wait     = var.peer_wait_seconds
    }
    connections = { packages = [for installed in var.packages : installed[host]] }
  } }

  group = {
    members    = local.members
    data       = ["client_port", "peer_port"]
    last       = local.script.last
    evict      = local.script.evict
    on_failure = "revert"
  }
}
