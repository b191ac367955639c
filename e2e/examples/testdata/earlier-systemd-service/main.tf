locals {
  action = { for name in ["install", "start", "stop", "remove", "check"] : name => {
    run  = join("\n", [file("${path.module}/scripts/lib.sh"), file("${path.module}/scripts/${name}.sh")])
    sudo = var.sudo
  } }

  secret_params = { for name, key in var.secrets : "secret_${lower(name)}" => key }
  environments = { for name, replica in var.replicas :
    name => merge(replica.port == null ? {} : { PORT = tostring(replica.port) }, var.environment, replica.environment)
  }
  listens = anytrue([for replica in var.replicas : replica.port != null])

  type = {
    description = "A systemd service"
    initial     = "absent"
    params = merge(
      {
        unit_directory = { applied_by = ["install"] }
        service        = { applied_by = ["start"] }
        environment    = { applied_by = ["start"] }
        port           = { applied_by = ["start"], default = "" }
        ready          = { applied_by = [] }
      },
      { for name, key in local.secret_params : name => { applied_by = ["start"], kind = "secret" } },
    )
    transitions = {
      install = merge(local.action.install, { from = "absent", to = "installed", behavior = "deploy", estimate = "0.1s" })
      start = merge(local.action.start, {
        from = "installed", to = "running", behavior = "deploy", estimate = "2s", timeout = var.start_seconds, undo = "stop"
      })
      stop   = merge(local.action.stop, { from = "running", to = "installed", estimate = "1s" })
      remove = merge(local.action.remove, { from = "installed", to = "absent", estimate = "0.5s" })
    }
    provides = { service = { during = ["running"], data = ["port"] } }
    uses     = { for port in distinct(concat(["package"], keys(var.connections))) : port => { during = ["start", "running", "stop"] } }
    claims   = { "tcp:{port}" = local.listens ? ["running"] : null }
    checks   = { running = merge(local.action.check, { fallback = "installed", undo = "stop" }) }
  }

  instances = { for name, replica in var.replicas : "${var.name}.${name}" => {
    type        = var.name
    host        = replica.host
    behaviors   = ["deploy"]
    connections = merge({ package = compact([replica.package]) }, var.connections)
    params = merge(local.secret_params, {
      unit_directory = var.unit_directory
      service        = join("\n", concat(["ExecStart=${var.exec_start}"], var.service_lines))
      port           = replica.port
      ready          = var.ready
      environment = join("\n", concat(
        [for key, value in local.environments[name] : "assign ${key} '${replace(value, "'", "'\\''")}'"],
        [for key in keys(var.secrets) : "assign ${key} \"$PARAM_SECRET_${upper(key)}\""],
      ))
    })
  } }
}
