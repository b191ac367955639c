locals {
  # Each script follows the files whose functions it calls.
  needs = { start = ["lib", "load"], reload = ["lib", "load"], stop = ["lib"], check = ["lib"] }
  action = { for name, parts in local.needs : name => {
    run  = join("\n", [for part in concat(parts, [name]) : file("${path.module}/scripts/${part}.sh")])
    sudo = var.sudo
  } }

  loads   = ["start", "reload"]
  timeout = var.drain_seconds + 60

  type = {
    description = "An HAProxy balancer for HTTP"
    initial     = "absent"
    params = {
      directory = { applied_by = ["start"] }
      address   = { applied_by = ["start"] }
      port      = { applied_by = ["start"] }
      os_user   = { applied_by = local.loads }
      config    = { applied_by = local.loads, kind = "file" }
    }
    transitions = {
      start  = merge(local.action.start, { from = "absent", to = "running", undo = "stop", estimate = "0.1s", timeout = "1m" })
      reload = merge(local.action.reload, { from = "running", to = "running", estimate = "0.5s", timeout = local.timeout })
      stop   = merge(local.action.stop, { from = "running", to = "absent", destructive = false, estimate = "0.2s", timeout = local.timeout })
    }
    provides = { http = { during = ["running"], data = ["port"] } }
    uses = {
      package = { during = ["start", "running", "reload", "stop"], applied_by = ["reload"] }
      # Before a backend goes down, reload runs without it.
      backends = { during = ["start", "running", "reload", "stop"], applied_by = ["reload"] }
    }
    claims = { "tcp:{port}" = ["running"] }
    checks = { running = merge(local.action.check, { fallback = "absent", undo = "stop" }) }
  }

  instance = {
    type      = var.name
    host      = var.host
    behaviors = ["start"]
    params = {
      directory = var.directory
      address   = var.address
      port      = var.port
      os_user   = var.os_user
      config = templatefile("${path.module}/haproxy.cfg.tftpl", {
        drain_seconds  = var.drain_seconds
        health_path    = var.health_path
        frontend_lines = var.frontend_lines
        backend_lines  = var.backend_lines
      })
    }
    connections     = { package = compact([var.package]), backends = var.backends }
    max_unavailable = { backends = var.max_unavailable }
  }
}
