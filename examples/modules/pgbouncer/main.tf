locals {
  action = { for name in ["serve", "pause", "stop", "check"] : name => {
    run     = join("\n", [for part in ["lib", name] : file("${path.module}/scripts/${part}.sh")])
    sudo    = var.sudo
    timeout = var.drain_seconds + 30
  } }

  stop = merge(local.action.stop, { to = "absent", behavior = "stop", destructive = false, estimate = "0.3s" })

  type = {
    description = "A PgBouncer that follows a primary"
    initial     = "absent"
    params = {
      directory     = { applied_by = ["start"] }
      os_user       = { applied_by = ["start"] }
      address       = { applied_by = ["start"] }
      port          = { applied_by = ["start"] }
      settings      = { applied_by = ["start"] }
      drain_seconds = { applied_by = [] }
    }
    transitions = {
      start       = merge(local.action.serve, { from = "absent", to = "serving", undo = "stop", estimate = "0.3s" })
      pause       = merge(local.action.pause, { from = "serving", to = "paused", undo = "resume", estimate = "0.1s" })
      resume      = merge(local.action.serve, { from = "paused", to = "serving", estimate = "0.1s" })
      stop        = merge(local.stop, { from = "serving" })
      stop_paused = merge(local.stop, { from = "paused" })
    }
    # A paused pooler keeps its clients waiting, so they need not stop with the primary.
    provides = { sql = { during = ["serving", "paused"], data = ["port"] } }
    uses = {
      packages = { during = ["start", "serving", "paused", "stop", "stop_paused"] }
      primary  = { during = ["start", "resume", "serving", "pause", "stop"] }
    }
    claims = { "tcp:{port}" = ["serving", "paused"] }
    checks = { serving = merge(local.action.check, { fallback = "absent", undo = "stop" }) }
  }

  instance = {
    type      = var.name
    host      = var.host
    behaviors = ["start"]
    params = {
      directory     = var.directory
      os_user       = var.os_user
      address       = var.address
      port          = var.port
      settings      = join("\n", [for name, value in var.settings : "${name} = ${value}"])
      drain_seconds = var.drain_seconds
    }
    connections = { packages = var.packages, primary = var.primary }
  }
}
