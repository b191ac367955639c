output "types" {
  description = "The types, for the assembly's `include`."
  value       = { (var.name) = local.type, "${var.name}_cluster" = local.guard_type }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value       = merge(local.instances, { "${var.name}-cluster" = local.guard })

  precondition {
    condition     = var.tls == null || alltrue([for host in var.hosts : try(var.tls.members[host].certificate, null) != null])
    error_message = "tls.members needs an entry for each of the hosts."
  }
}

output "groups" {
  description = "The groups, for the assembly's `include`. The members do not start without it."
  value       = { (var.name) = local.group }
}

output "client" {
  description = "The members' ports, for a connection. Their data: client_port, and scheme, which is http or https."
  value       = [for member in local.members : "${member}.client"]
}
