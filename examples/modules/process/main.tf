locals {
  # Each script follows lib.sh and the other files whose functions it calls.
  needs = { install = [], start = ["vet"], stop = ["vet"], remove = [], check = [] }
  script = { for name, parts in local.needs :
    name => join("\n", [for part in concat(["lib"], parts, [name]) : file("${path.module}/scripts/${part}.sh")])
  }

  secrets       = { for name, key in var.secrets : name => key if key != null }
  secret_params = { for name, key in local.secrets : "secret_${lower(name)}" => key }
  environments = { for name, replica in var.replicas :
    name => merge(replica.port == null ? {} : { PORT = tostring(replica.port) }, [
      for environment in [var.environment, replica.environment] : { for key, value in environment : key => value if value != null }
    ]...)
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
        secret_names = { applied_by = [] }
        # A stop sees the old values, and tries these before it takes the process down.
        next_command = { applied_by = [] }
      },
      { for name, key in local.secret_params : name => { applied_by = ["start"], kind = "secret" } },
      { for name, key in local.secret_params : "next_${name}" => { applied_by = [], kind = "secret" } },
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
    params = merge(local.secret_params, { for param, key in local.secret_params : "next_${param}" => key }, {
      next_command = var.command
      directory    = var.directory
      program      = var.program
      command      = var.command
      port         = replica.port
      ready        = var.ready
      healthy      = var.healthy
      stop_seconds = var.stop_seconds
      secret_names = join(" ", keys(local.secrets))
      environment = join("\n", concat(
        [for key, value in local.environments[name] : "export ${key}='${replace(value, "'", "'\\''")}'"],
        [for key in keys(local.secrets) : "export ${key}=\"$PARAM_SECRET_${upper(key)}\""],
      ))
    })
  } }
}
