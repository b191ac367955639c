output "types" {
  description = "The types, for the assembly's `include`."
  value       = { "${var.name}_node" = local.node, "${var.name}_cluster" = local.cluster }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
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

output "groups" {
  description = "The groups, for the assembly's `include`, so that nodes change one at a time, and the primary last."
  value = { "${var.name}-nodes" = {
    members = [for name in concat(local.standbys, [var.primary]) : "${var.name}.${name}"]
    # A failover changes the survivors, which a cap of 1 would refuse. The cluster's own list still caps restarts.
    max_unavailable = length(var.nodes)
    batches         = [for node in var.nodes : 1]
  } }
}

output "primary" {
  description = "The primary's port, for a connection. Its data: address, port, database, user and password."
  value       = local.primary
}
