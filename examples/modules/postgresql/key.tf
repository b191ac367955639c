locals {
  # etcd and Patroni admit only certificates that this key has signed. It depends on no password, so a wrong one locks nobody out.
  # It is on `local`, so that it outlives any host.
  key = {
    description       = "The key with which the parts of a PostgreSQL cluster know each other"
    initial           = "absent"
    sensitive_outputs = ["secret"]
    transitions = {
      generate = { from = "absent", to = "generated", estimate = "0.05s", outputs = ["secret"], run = file("${path.module}/scripts/key.sh") }
      forget   = { from = "generated", to = "absent" }
    }
    provides = { key = { during = ["generated"], data = ["secret"] } }
    uses     = { copies = { during = ["generate"], applied_by = [] } }
  }

  key_instance = {
    type            = "${var.name}_key"
    host            = "local"
    behaviors       = ["generate"]
    protect         = var.protect
    connections     = { copies = [for name in keys(local.keepers) : "${name}.copy"] }
    max_unavailable = { copies = length(local.keepers) }
  }

  # The receipts of `local` are lost with the work directory. So every server gets the key from a keeper on its own host, whose
  # receipt gives it back to a runner that has no state yet.
  keeper = {
    description       = "Holds the cluster's key on a host until the state does"
    initial           = "absent"
    sensitive_outputs = ["secret"]
    transitions = {
      arrive = { from = "absent", to = "empty" }
      keep   = { from = "empty", to = "keeping", estimate = "0.05s", outputs = ["secret"], run = "echo \"secret=$USE_KEY_SECRET\" >>\"$CONCERTO_OUTPUT\"" }
      leave  = { from = "keeping", to = "absent", destructive = false }
      depart = { from = "empty", to = "absent", destructive = false, behavior = "leave" }
    }
    provides = {
      copy = { during = ["empty", "keeping"], data = ["secret"] }
      key  = { during = ["keeping"], data = ["secret"] }
    }
    uses = { key = { during = ["keep"], applied_by = [] } }
  }

  # A member of etcd shares the keeper of a node on its host.
  store_keepers = { for name, host in local.store_hosts : name => var.etcd == null || try(var.nodes[name].host == host, false) ? name : "etcd.${name}" }
  keeper_hosts  = merge({ for name, node in var.nodes : name => node.host }, { for name, keeper in local.store_keepers : keeper => local.store_hosts[name] })

  keepers = { for name, host in local.keeper_hosts : "${var.name}-keeper.${name}" => {
    type        = "${var.name}_keeper"
    host        = host
    behaviors   = ["arrive", "keep"]
    connections = { key = "${var.name}-key.key" }
  } }
}
