output "types" {
  description = "To merge into the assembly's types."
  value       = { (var.name) = local.type }
}

output "instances" {
  description = "To merge into the assembly's instances."
  value       = { (var.name) = local.instance }
}

output "sql" {
  description = "The pooler's port, for a connection. It stays up while the primary changes. Its data: port."
  value       = "${var.name}.sql"
}
