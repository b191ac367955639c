locals {
  # Each script follows the files whose functions it calls.
  needs = {
    install = []
    vet     = ["daemon", "trial", "config"]
    start   = ["daemon", "spawn", "config", "load", "server"]
    reload  = ["daemon", "spawn", "config", "load"]
    stop    = ["daemon", "server"]
    remove  = ["daemon"]
    check   = ["daemon"]
  }
  action = { for name, parts in local.needs : name => {
    run  = join("\n", [for part in concat(["lib"], parts, [name]) : file("${path.module}/scripts/${part}.sh")])
    sudo = var.sudo
  } }

  loads   = ["start", "reload"]
  timeout = var.drain_seconds + 60

  type = {
    description = "An HAProxy balancer for HTTP"
    initial     = "absent"
    params = {
      directory   = { applied_by = ["install"] }
      address     = { applied_by = ["start"] }
      port        = { applied_by = ["start"] }
      os_user     = { applied_by = local.loads }
      config      = { applied_by = local.loads, kind = "file" }
      certificate = { applied_by = local.loads, kind = "file" }
      key         = var.tls == null ? { applied_by = [], kind = "text" } : { applied_by = local.loads, kind = "secret" }
      # HAProxy ends its own drain, after drain_seconds.
      unit_lines = { applied_by = local.loads, default = "KillSignal=SIGUSR1\nTimeoutStopSec=infinity\nExecReload=/bin/sh -c 'kill -s USR2 $MAINPID'" }
      # Whenever this file changes, `vet` tries the new values before the balancer stops or reloads.
      inputs = { applied_by = local.loads, kind = "file", path = "{directory}/${var.name}/inputs.json", drift = false, validate = local.action.vet.run }
    }
    transitions = {
      install = merge(local.action.install, { from = "absent", to = "stopped", behavior = "start", estimate = "0.05s" })
      start   = merge(local.action.start, { from = "stopped", to = "running", undo = "stop", estimate = "0.3s", timeout = "1m" })
      reload  = merge(local.action.reload, { from = "running", to = "running", estimate = "0.5s", timeout = local.timeout })
      stop    = merge(local.action.stop, { from = "running", to = "stopped", estimate = "0.2s", timeout = local.timeout })
      remove  = merge(local.action.remove, { from = "stopped", to = "absent", destructive = false, estimate = "0.05s" })
    }
    provides = { http = { during = ["running"], data = ["port"] } }
    uses = {
      package = { during = ["install", "start", "running", "reload", "stop"], applied_by = ["reload"] }
      # Before a backend goes down, reload runs without it.
      backends = { during = ["start", "running", "reload", "stop"], applied_by = ["reload"] }
    }
    claims = { "tcp:{port}" = ["running"] }
    checks = { running = merge(local.action.check, { fallback = "stopped", undo = "stop" }) }
  }

  inputs = {
    address     = var.address
    port        = coalesce(var.port, var.tls == null ? 80 : 443)
    os_user     = var.os_user
    certificate = try(var.tls.certificate, "")
    key         = try(var.tls.key_secret, "")
    config = templatefile("${path.module}/haproxy.cfg.tftpl", {
      tls            = var.tls != null
      drain_seconds  = var.drain_seconds
      health_path    = var.health_path
      frontend_lines = compact(var.frontend_lines)
      backend_lines  = compact(var.backend_lines)
    })
  }

  instance = {
    type            = var.name
    host            = var.host
    behaviors       = ["start"]
    params          = merge(local.inputs, { inputs = local.inputs, directory = var.directory })
    connections     = { package = compact([var.package]), backends = compact(var.backends) }
    max_unavailable = { backends = var.max_unavailable }
  }
}
