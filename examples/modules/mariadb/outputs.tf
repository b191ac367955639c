output "types" {
  description = "The types, for the assembly's `include`."
  value       = { "${var.name}_node" = local.node, "${var.name}_cluster" = local.cluster }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value       = merge(local.nodes, { (var.name) = local.watcher })

  precondition {
    condition     = contains(keys(var.nodes), var.seed)
    error_message = "The seed must be one of the nodes."
  }
  precondition {
    condition     = !var.standalone || length(var.nodes) == 1
    error_message = "A standalone database has exactly one node."
  }
}

output "groups" {
  description = "The groups, for the assembly's `include`, so that nodes also join and leave one at a time."
  value       = { "${var.name}-nodes" = { members = keys(local.nodes) } }
}

output "sql" {
  description = "The nodes' ports, for a connection. Their data: address, port, database and user."
  value       = local.sql
}
