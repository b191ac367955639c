output "types" {
  description = "The types, for the assembly's `include`."
  value       = { (var.name) = local.type }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value       = { (var.name) = local.instance }
}

output "sql" {
  description = "The pooler's port, for a connection. It stays up while the primary changes. Its data: port."
  value       = "${var.name}.sql"
}
