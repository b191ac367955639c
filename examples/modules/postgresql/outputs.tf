output "types" {
  description = "The types, for the assembly's `include`."
  value = {
    "${var.name}_node"    = local.node
    "${var.name}_etcd"    = local.store
    "${var.name}_key"     = local.key
    "${var.name}_keeper"  = local.keeper
    "${var.name}_lookout" = local.lookout
    "${var.name}_seat"    = local.seat
    "${var.name}_cluster" = local.cluster
  }
}

output "instances" {
  description = "The instances, for the assembly's `include`."
  value = merge(local.nodes, local.store_instances, local.keepers, local.lookouts, local.seats, {
    "${var.name}-key"     = local.key_instance
    "${var.name}-cluster" = local.cluster_instance
  })

  precondition {
    condition     = contains(keys(var.nodes), var.primary)
    error_message = "The primary is \"${var.primary}\", but must be one of the nodes: ${join(", ", keys(var.nodes))}."
  }
  precondition {
    condition     = var.synchronous_standbys < length(var.nodes)
    error_message = "With synchronous_standbys = ${var.synchronous_standbys}, a commit needs ${var.synchronous_standbys + 1} nodes. Add nodes, or lower it."
  }
  precondition {
    condition     = !contains(keys(local.extra_users), var.database.user) && !contains(keys(local.extra_databases), var.database.name)
    error_message = "`users` and `databases` are for further ones, and may not repeat the names in `database`."
  }
  precondition {
    condition     = length(setsubtract(values(local.owners), keys(local.access))) == 0
    error_message = "These own a database, but are not users: ${join(", ", setsubtract(values(local.owners), keys(local.access)))}."
  }
  precondition {
    condition     = length(setsubtract(flatten(values(local.access)), keys(local.owners))) == 0
    error_message = "A user lists these, but they are not databases: ${join(", ", setsubtract(flatten(values(local.access)), keys(local.owners)))}."
  }
  precondition {
    condition     = var.restore == null || var.backup != null
    error_message = "`restore` reads the repository of `backup`, so give that too."
  }
}

output "groups" {
  description = "The groups, for the assembly's `include`, so that nodes change one at a time, and the primary last."
  value       = { (var.name) = local.node_group, "${var.name}-etcd" = local.store_group }
}

output "primary" {
  description = "The port of the primary as the last apply found it, for a connection. Its data: address, port, database, user and password."
  value       = "${var.name}-cluster.primary"
}
