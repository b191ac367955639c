output "types" {
  description = "The types, for the assembly's `include`."
  value       = { "package_${local.name}" = local.type }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value       = local.instances
}

output "installed" {
  description = "By host, the port for a connection. Its data: version."
  value       = { for host in var.hosts : host => "${local.name}.${host}.installed" }
}
