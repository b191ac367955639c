output "types" {
  description = "To merge into the assembly's types."
  value       = { (var.name) = local.type, "${var.name}_cluster" = local.guard_type }
}

output "instances" {
  description = "To merge into the assembly's instances."
  value       = merge(local.instances, { "${var.name}-cluster" = local.guard })
}

output "groups" {
  description = "To merge into the assembly's groups. The members do not start without it."
  value       = { (var.name) = local.group }
}

output "client" {
  description = "The members' ports, for a connection. Their data: client_port."
  value       = [for member in local.members : "${member}.client"]
}
