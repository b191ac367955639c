locals {
  script = { for name in ["install", "start", "stop", "remove", "check"] :
    name => join("\n", [file("${path.module}/scripts/lib.sh"), file("${path.module}/scripts/${name}.sh")])
  }

  secret_params = { for name, key in var.secrets : "secret_${lower(name)}" => key }
  environments = { for name, replica in var.replicas :
    name => merge(replica.port == null ? {} : { PORT = tostring(replica.port) }, var.environment, replica.environment)
  }
  listens = anytrue([for replica in var.replicas : replica.port != null])

  type = {
    description = "A process without a supervisor"
    initial     = "absent"
    params = merge(
      {
        directory    = { applied_by = ["install"] }
        program      = var.program == null ? null : { applied_by = ["install", "replace"], kind = "upload" }
        command      = { applied_by = ["start"] }
        environment  = { applied_by = ["start"] }
        port         = { applied_by = ["start"], default = "" }
        ready        = { applied_by = [] }
        healthy      = { applied_by = [] }
        stop_seconds = { applied_by = [] }
      },
      { for name, key in local.secret_params : name => { applied_by = ["start"], kind = "secret" } },
    )
    transitions = {
      install = { from = "absent", to = "installed", behavior = "deploy", run = local.script.install, estimate = "0.2s" }
      replace = { from = "installed", to = "installed", run = local.script.install, estimate = "0.2s" }
      start = {
        from    = "installed", to = "running", behavior = "deploy", run = local.script.start, estimate = "0.3s"
        timeout = var.start_seconds, undo = "stop"
      }
      stop   = { from = "running", to = "installed", run = local.script.stop, estimate = "0.2s", timeout = var.stop_seconds + 30 }
      remove = { from = "installed", to = "absent", run = local.script.remove, estimate = "0.1s" }
    }
    provides = { service = { during = ["running"], data = ["port"] } }
    uses     = { for port, providers in var.connections : port => { during = ["start", "running", "stop"] } }
    claims   = { "tcp:{port}" = local.listens ? ["running"] : null }
    checks   = { running = { run = local.script.check, fallback = "installed", undo = "stop" } }
  }

  instances = { for name, replica in var.replicas : "${var.name}.${name}" => {
    type        = var.name
    host        = replica.host
    behaviors   = ["deploy"]
    connections = var.connections
    params = merge(local.secret_params, {
      directory    = var.directory
      program      = var.program
      command      = var.command
      port         = replica.port
      ready        = var.ready
      healthy      = var.healthy
      stop_seconds = var.stop_seconds
      environment = join("\n", concat(
        [for key, value in local.environments[name] : "export ${key}='${replace(value, "'", "'\\''")}'"],
        [for key in keys(var.secrets) : "export ${key}=\"$PARAM_SECRET_${upper(key)}\""],
      ))
    })
  } }
}
