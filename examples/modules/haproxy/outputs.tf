output "types" {
  description = "To merge into the assembly's types."
  value       = { (var.name) = local.type }
}

output "instances" {
  description = "To merge into the assembly's instances."
  value       = { (var.name) = local.instance }
}

output "http" {
  description = "The balancer's port, for a connection. Its data: port."
  value       = "${var.name}.http"
}
