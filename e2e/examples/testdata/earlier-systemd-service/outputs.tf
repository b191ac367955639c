output "types" {
  description = "To merge into the assembly's types."
  value       = { (var.name) = local.type }
}

output "instances" {
  description = "To merge into the assembly's instances."
  value       = local.instances

  precondition {
    condition = alltrue([for name in flatten([keys(var.secrets), [for environment in local.environments : keys(environment)]]) :
      can(regex("^[A-Za-z_][A-Za-z0-9_]*$", name))
    ])
    error_message = "The name of an environment variable holds letters, digits and _."
  }
}

output "service" {
  description = "The replicas' ports, for a connection. Their data: port."
  value       = [for name in keys(var.replicas) : "${var.name}.${name}.service"]
}
