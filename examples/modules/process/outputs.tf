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
}

output "groups" {
  description = "The groups, for the assembly's `include`, so that the replicas change in turns."
  value       = { (var.name) = merge(var.rollout, { members = keys(local.instances) }) }
}

output "service" {
  description = "The replicas' ports, for a connection. Their data: port."
  value       = [for name in keys(var.replicas) : "${var.name}.${name}.service"]
}
