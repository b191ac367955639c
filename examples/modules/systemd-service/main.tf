locals {
  # Each script follows the files whose functions it calls.
  needs = {
    claim  = ["guard"], install = ["packages", "release"], start = ["units", "await", "guard"], reload = ["units", "await", "guard"]
    adjust = ["units"], stop = [], remove = ["units", "guard"], check = [], validate = []
  }
  action = { for name, parts in local.needs : name => {
    run  = join("\n", [for part in concat(["lib"], parts, [name]) : file("${path.module}/scripts/${part}.sh")])
    sudo = var.sudo
  } }

  own_unit = var.exec_start != null
  units = { for name in keys(var.replicas) : name =>
    var.unit == null ? "${var.name}.${name}.service" : can(regex("\\.(service|socket|timer|path|target|mount)$", var.unit)) ? var.unit : "${var.unit}.service"
  }

  secret_params = { for name, key in var.secrets : "secret_${lower(name)}" => key }
  environments = { for name, replica in var.replicas :
    name => merge(replica.port == null ? {} : { PORT = tostring(replica.port) }, var.environment, replica.environment)
  }
  listens = anytrue([for replica in var.replicas : replica.port != null])

  soak = var.rollout.soak != null ? var.rollout.soak : local.own_unit ? "10s" : "0"
  soak_seconds = floor(sum(concat([0], [for part in regexall("([0-9.]+)([a-z]*)", local.soak) :
    part[0] * lookup({ "" = 1, s = 1, m = 60, h = 3600 }, part[1], 0)
  ])))

  installs = ["install", "stage"]
  reloads  = var.reload ? ["start", "reload"] : ["start"]
  # A unit that exists does not read the environment, so it need not restart for it.
  sets_environment = local.own_unit ? ["start"] : concat(local.reloads, ["adjust"])

  params = merge(
    {
      unit_directory = { applied_by = ["claim"] }
      unit           = { applied_by = ["claim"] }
      own_unit       = { applied_by = ["claim"] }
      packages       = length(var.packages) == 0 ? null : { applied_by = local.installs }
      account        = var.account == null ? null : { applied_by = local.installs }
      release        = var.release == null ? null : { applied_by = local.installs, kind = "upload" }
      service        = { applied_by = ["start"] }
      port           = { applied_by = ["start"], default = "" }
      environment    = { applied_by = local.sets_environment }
      timers         = { applied_by = ["start", "adjust"] }
      # Replicas that wait for their turn keep the check that fits their release.
      healthy = { applied_by = concat(local.reloads, ["adjust"]) }
    },
    { for name in ["paths", "reloads", "secrets", "ready", "validate", "start_seconds", "soak_seconds"] : name => { applied_by = [] } },
    { for name, key in local.secret_params : name => { applied_by = local.sets_environment, kind = "secret" } },
  )

  install = merge(local.action.install, { locks = compact([length(var.packages) == 0 ? "" : "apt", var.account == null ? "" : "accounts"]) })
  # The scripts keep to start_seconds themselves, so that they can say what went wrong.
  timeout = var.start_seconds + 120
  serving = ["running", "staged"]

  type = {
    description = "A systemd service"
    initial     = "absent"
    params      = merge(local.params, local.file_params)
    transitions = {
      claim   = merge(local.action.claim, { from = "absent", to = "claimed", behavior = "deploy", estimate = "0.1s" })
      install = merge(local.install, { from = "claimed", to = "installed", behavior = "deploy", estimate = "2s" })
      start = merge(local.action.start, {
        from = "installed", to = "running", behavior = "deploy", estimate = "2s", timeout = local.timeout, undo = "stop"
      })
      # An upgrade installs while the old release serves, and only then stops it.
      stage  = merge(local.install, { from = "running", to = "staged", behavior = "upgrade", estimate = "1s" })
      leave  = merge(local.action.stop, { from = "staged", to = "installed", behavior = "upgrade", estimate = "1s" })
      reload = var.reload ? merge(local.action.reload, { from = "running", to = "running", estimate = "1.5s", timeout = local.timeout }) : null
      adjust = merge(local.action.adjust, { from = "running", to = "running", estimate = "0.5s" })
      stop   = merge(local.action.stop, { from = "running", to = "installed", estimate = "1s" })
      rewind = { from = "installed", to = "claimed" }
      remove = merge(local.action.remove, { from = "claimed", to = "absent", estimate = "0.5s" })
    }
    provides = { service = { during = local.serving, data = ["port"] } }
    uses = { for port in distinct(concat(["package"], keys(var.connections))) :
      port => { during = concat(["start", "leave", "stop"], local.serving) }
    }
    claims = { "tcp:{port}" = local.listens ? local.serving : null, "unit:{unit}" = concat(["claimed", "installed"], local.serving) }
    checks = { running = merge(local.action.check, { fallback = "claimed", undo = "stop", healthy_within = var.healthy == null ? 30 : var.start_seconds }) }
  }

  service_lines = { for name, unit in local.units : name => concat(
    local.own_unit ? ["ExecStart=${replace(trimspace(var.exec_start), "\r", "")}"] : [],
    var.account == null ? [] : ["User=${var.account}"],
    var.release == null ? [] : ["WorkingDirectory=/var/lib/concerto/${unit}/current"],
    local.own_unit && var.reload && !anytrue([for line in var.service_lines : can(regex("(?m)^\\s*ExecReload\\s*=", line))]) ? ["ExecReload=/bin/sh -c 'kill -HUP $$MAINPID'"] : [],
    var.service_lines,
  ) }

  instances = { for name, replica in var.replicas : "${var.name}.${name}" => {
    type      = var.name
    host      = replica.host
    behaviors = ["deploy"]
    # A list of one would be a group, which draws a warning whenever its only member restarts.
    connections = { for port, providers in merge({ package = compact([replica.package]) }, var.connections) : port => try(coalesce(one(providers)), providers) }
    params = merge(local.secret_params, local.file_values, {
      unit_directory = var.unit_directory
      unit           = local.units[name]
      own_unit       = local.own_unit
      packages       = length(var.packages) == 0 ? null : join(" ", sort(distinct(var.packages)))
      account        = var.account
      release        = var.release
      service        = join("\n", local.service_lines[name])
      port           = replica.port
      paths          = join("\n", keys(var.files))
      reloads        = var.reload
      secrets        = join(" ", keys(var.secrets))
      ready          = replace(var.ready, "\r\n", "\n")
      healthy        = replace(var.healthy != null ? var.healthy : var.ready == "sleep 1" ? "" : var.ready, "\r\n", "\n")
      validate       = var.validate == null ? "" : replace(var.validate, "\r\n", "\n")
      start_seconds  = ceil(var.start_seconds)
      soak_seconds   = local.soak_seconds
      # These two are calls of a shell function, with each value quoted.
      environment = join("\n", concat(
        [for key, value in local.environments[name] : "assign ${key} '${replace(value, "'", "'\\''")}'" if value != null],
        [for key in keys(var.secrets) : "assign ${key} \"$PARAM_SECRET_${upper(key)}\""],
      ))
      timers = join("\n", [for key, timer in var.timers :
        "timer ${key} '${trimspace(timer.on)}' '${replace(replace(timer.run, "\r\n", "\n"), "'", "'\\''")}'"
      ])
    })
  } }
}
