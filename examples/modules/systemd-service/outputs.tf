output "types" {
  description = "The types, for the assembly's `include`."
  value       = { (var.name) = local.type }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value       = local.instances

  precondition {
    condition = alltrue([for name in flatten([keys(var.secrets), [for environment in local.environments : keys(environment)]]) :
      can(regex("^[A-Za-z_][A-Za-z0-9_]*$", name))
    ])
    error_message = "The name of an environment variable holds letters, digits and _."
  }
  precondition {
    condition     = local.own_unit || var.unit != null
    error_message = "Give exec_start to run your own program, or unit to run one that exists."
  }
  precondition {
    condition     = local.own_unit || var.release == null && length(var.service_lines) == 0
    error_message = "release and service_lines need exec_start. To change a unit that exists, put a drop-in into files."
  }
  precondition {
    condition     = !local.own_unit || alltrue([for unit in local.units : can(regex("[^@]\\.service$", unit))])
    error_message = "With exec_start, unit names a service, and no template, socket or timer."
  }
}

output "groups" {
  description = "The groups, for the assembly's `include`, so that the replicas change in turns."
  value       = { for name in [var.name] : name => merge(var.rollout, { members = keys(local.instances), soak = local.soak }) if length(var.replicas) > 0 }
}

output "service" {
  description = "The replicas' ports, for a connection. Their data: port."
  value       = [for name in keys(var.replicas) : "${var.name}.${name}.service"]
}
