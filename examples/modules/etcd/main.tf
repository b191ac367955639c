locals {
  # Each script follows the files whose functions it calls.
  needs = {
    install  = ["lib", "server"]
    vet      = ["lib", "daemon", "trial", "server", "auth"]
    start    = ["lib", "daemon", "spawn", "cluster", "server", "auth"]
    secure   = ["lib", "daemon", "cluster", "auth"]
    snapshot = ["lib", "server"]
    restore  = ["lib"]
    stop     = ["lib", "daemon", "server"]
    leave    = ["lib", "daemon", "cluster", "server"]
    evict    = ["lib", "cluster"]
    check    = ["lib", "daemon"]
    last     = ["lib"]
  }
  script = { for name, parts in local.needs :
    name => join("\n", [for part in concat(parts, [name]) : file("${path.module}/scripts/${part}.sh")])
  }

  leave = { to = "absent", run = local.script.leave, sudo = var.sudo, estimate = "1s" }

  type = {
    description = "A member of an etcd cluster"
    initial     = "absent"
    params = {
      directory      = { applied_by = ["install"] }
      os_user        = { applied_by = ["install"] }
      peer_port      = { applied_by = ["install"] }
      client_port    = { applied_by = ["start"] }
      flags          = { applied_by = ["start"] }
      bin_directory  = { applied_by = ["start"] }
      host_address   = { applied_by = ["start"], kind = "address" }
      unit_lines     = { applied_by = ["start"], default = "TimeoutStopSec=30" }
      scheme         = { applied_by = ["start"] }
      ca             = { applied_by = ["start"], kind = "file" }
      certificate    = { applied_by = ["start"], kind = "file" }
      authentication = { applied_by = ["start", "secure"] }
      root_password  = var.root_password_secret == null ? null : { applied_by = ["start", "secure"], kind = "secret" }
      snapshot       = var.restore == null ? null : { applied_by = ["install", "restore"], kind = "upload" }
      # Whenever one of these files changes, `vet` tries the new values before the member stops.
      inputs       = { applied_by = ["start"], kind = "file", path = "{directory}/{instance}/inputs.json", drift = false, validate = local.script.vet }
      key          = var.tls == null ? null : { applied_by = ["start"], kind = "secret", path = "{directory}/{instance}/given-key.pem", validate = local.script.vet }
      instance     = { applied_by = [] }
      cluster_name = { applied_by = [] }
      peer_wait    = { applied_by = [] }
    }
    transitions = {
      install  = { from = "absent", to = "stopped", run = local.script.install, sudo = var.sudo, estimate = "0.1s" }
      start    = { from = "stopped", to = "running", run = local.script.start, sudo = var.sudo, estimate = "2s", undo = "stop" }
      stop     = { from = "running", to = "stopped", run = local.script.stop, sudo = var.sudo, estimate = "0.2s" }
      secure   = { from = "running", to = "running", run = local.script.secure, sudo = var.sudo, estimate = "0.5s" }
      snapshot = { from = "running", to = "running", run = local.script.snapshot, sudo = var.sudo, estimate = "1s", outputs = ["snapshot"] }
      restore  = var.restore == null ? null : { from = "running", to = "running", run = local.script.restore, sudo = var.sudo }
      # A member leaves without stopping first: the second of two could not be removed otherwise.
      leave  = merge(local.leave, { from = "running" })
      remove = merge(local.leave, { from = "stopped" })
    }
    manual_behaviors = ["snapshot"]
    provides         = { client = { during = ["running"], data = ["client_port", "scheme"] } }
    uses             = { packages = { during = ["install", "start", "running", "stop", "leave", "remove"], applied_by = ["start"] } }
    claims           = { "tcp:{client_port}" = ["running"], "tcp:{peer_port}" = ["running"] }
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

  inputs = { for host in var.hosts : host => {
    peer_port     = try(var.ports[host].peer, 2380)
    client_port   = try(var.ports[host].client, 2379)
    flags         = join("\n", [for name, value in var.flags : "--${name}=${value}" if value != null])
    bin_directory = var.bin_directory
    scheme        = var.tls == null ? "http" : "https"
    ca            = try(var.tls.ca, "")
    certificate   = try(var.tls.members[host].certificate, "")
    key           = try(var.tls.members[host].key_secret, null)
  } }

  instances = { for host in var.hosts : "${var.name}.${host}" => {
    type      = var.name
    host      = host
    behaviors = ["install", "start"]
    params = merge(local.inputs[host], {
      inputs         = local.inputs[host]
      instance       = "${var.name}.${host}"
      directory      = var.directory
      os_user        = var.os_user
      authentication = var.root_password_secret != null
      root_password  = var.root_password_secret
      snapshot       = var.restore
      cluster_name   = var.name
      peer_wait      = var.peer_wait_seconds
    })
    connections = { packages = [for installed in var.packages : installed[host] if installed != null] }
  } }

  group = {
    members    = local.members
    data       = ["client_port", "peer_port", "scheme"]
    last       = local.script.last
    evict      = local.script.evict
    on_failure = "revert"
  }
}
