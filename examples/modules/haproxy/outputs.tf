output "types" {
  description = "The types, for the assembly's `include`."
  value       = { (var.name) = local.type }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value       = { (var.name) = local.instance }
}

output "http" {
  description = "The balancer's port, for a connection. Its data: port."
  value       = "${var.name}.http"
}
