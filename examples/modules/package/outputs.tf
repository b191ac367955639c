output "types" {
  description = "To merge into the assembly's types."
  value       = { "package_${local.name}" = local.type }
}

output "instances" {
  description = "To merge into the assembly's instances."
  value       = local.instances
}

output "installed" {
  description = "By host, the port for a connection. Its data: version."
  value       = { for host in var.hosts : host => "${local.name}.${host}.installed" }
}
