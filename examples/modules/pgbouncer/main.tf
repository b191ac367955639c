locals {
  # Each script follows the files whose functions it calls.
  needs = { install = [], vet = ["trial", "config"], serve = ["spawn", "config", "route"], pause = ["route"], stop = [], remove = [], check = ["route"] }
  action = { for name, parts in local.needs : name => {
    run     = join("\n", [for part in concat(["lib", "daemon"], parts, [name]) : file("${path.module}/scripts/${part}.sh")])
    sudo    = var.sudo
    timeout = var.drain_seconds + 30
  } }

  follower = join("\n", [for part in ["route", "follow"] : file("${path.module}/scripts/${part}.sh")])

  stop = merge(local.action.stop, { to = "stopped", behavior = "stop", estimate = "0.3s" })

  type = {
    description = "A PgBouncer that follows a primary"
    initial     = "absent"
    params = {
      directory     = { applied_by = ["install"] }
      os_user       = { applied_by = ["start"] }
      address       = { applied_by = ["start"] }
      port          = { applied_by = ["start"] }
      settings      = { applied_by = ["start"] }
      unit_lines    = { applied_by = ["start"], default = "TimeoutStopSec=10" }
      certificate   = { applied_by = ["start"] }
      tls_mode      = { applied_by = ["start"] }
      tls_key       = var.tls == null ? null : { applied_by = ["start"], kind = "secret" }
      drain_seconds = { applied_by = ["start", "resume", "reload"] }
      follower      = { applied_by = ["start"], default = local.follower }
      # Whenever this file changes, `vet` tries the new values before the pooler stops.
      inputs = { applied_by = ["start"], kind = "file", path = "{directory}/${var.name}/inputs.json", drift = false, validate = local.action.vet.run, secrets = var.tls == null ? [] : ["tls_key"] }
    }
    transitions = {
      install     = merge(local.action.install, { from = "absent", to = "stopped", behavior = "start", estimate = "0.05s" })
      start       = merge(local.action.serve, { from = "stopped", to = "serving", undo = "stop", estimate = "0.3s" })
      pause       = merge(local.action.pause, { from = "serving", to = "paused", undo = "resume", estimate = "0.1s" })
      resume      = merge(local.action.serve, { from = "paused", to = "serving", estimate = "0.1s" })
      reload      = merge(local.action.serve, { from = "serving", to = "serving", estimate = "0.1s" })
      stop        = merge(local.stop, { from = "serving" })
      stop_paused = merge(local.stop, { from = "paused" })
      remove      = merge(local.action.remove, { from = "stopped", to = "absent", destructive = false, estimate = "0.05s" })
    }
    # A paused pooler keeps its clients waiting, so they need not stop with the primary.
    provides = { sql = { during = ["serving", "paused"], data = ["port"] } }
    uses = {
      packages = { during = ["install", "start", "serving", "paused", "stop", "stop_paused"], applied_by = ["start"] }
      primary  = { during = ["start", "resume", "serving", "pause", "stop"], applied_by = ["start", "resume", "reload"] }
    }
    claims = { "tcp:{port}" = ["serving", "paused"] }
    checks = { serving = merge(local.action.check, { fallback = "stopped", undo = "stop" }) }
  }

  inputs = {
    os_user  = var.os_user
    address  = var.address
    port     = var.port
    settings = join("\n", [for name, value in var.settings : "${name} = ${value}" if value != null])

    certificate = try(var.tls.certificate, "")
    tls_mode    = var.tls == null ? "disable" : var.tls.required ? "require" : "prefer"
    tls_key     = try(var.tls.key_secret, null)
  }

  instance = {
    type        = var.name
    host        = var.host
    behaviors   = ["start"]
    params      = merge(local.inputs, { inputs = merge(local.inputs, { key = "{{tls_key}}" }), directory = var.directory, drain_seconds = var.drain_seconds })
    connections = { packages = compact(var.packages), primary = var.primary }
  }
}
