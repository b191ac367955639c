output "types" {
  description = "To merge into the assembly's types."
  value       = { "${var.name}_node" = local.node, "${var.name}_cluster" = local.cluster }
}

output "instances" {
  description = "To merge into the assembly's instances."
  value       = merge(local.nodes, { (var.name) = local.watcher })

  precondition {
    condition     = contains(keys(var.nodes), var.primary)
    error_message = "The primary is \"${var.primary}\", but must be one of the nodes: ${join(", ", keys(var.nodes))}."
  }
  precondition {
    condition     = var.synchronous_standbys < length(var.nodes)
    error_message = "With synchronous_standbys = ${var.synchronous_standbys}, a commit needs ${var.synchronous_standbys + 1} nodes. Add nodes, or lower it."
  }
}

output "primary" {
  description = "The primary's port, for a connection. Its data: address, port, database, user and password."
  value       = local.primary
}
