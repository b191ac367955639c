locals {
  # etcd and Patroni admit only certificates that the cluster's key has signed. Each server keeps that key on its host, so a wrong
  # password locks nobody out. For new servers, this instance has it sealed with the replication password. It is on `local`, so that it outlives any host.
  choose = { run = file("${path.module}/scripts/key.sh"), estimate = "0.05s", outputs = ["sealed"] }

  key = {
    description = "The sealed key with which the parts of a PostgreSQL cluster know each other"
    initial     = "absent"
    transitions = {
      generate = merge(local.choose, { from = "absent", to = "generated" })
      renew    = merge(local.choose, { from = "generated", to = "generated" })
      forget   = { from = "generated", to = "absent" }
    }
    provides = { key = { during = ["generated"], data = ["sealed"] } }
    uses = {
      copies = { during = ["generate"], applied_by = [] }
      offers = { during = ["generate", "generated"], applied_by = ["generate", "renew"] }
    }
  }

  key_instance = {
    type      = "${var.name}_key"
    host      = "local"
    behaviors = ["generate"]
    protect   = var.protect
    connections = {
      copies = [for name in keys(local.keepers) : "${name}.copy"]
      offers = [for name in keys(local.keepers) : "${name}.offer"]
    }
    max_unavailable = { copies = length(local.keepers), offers = length(local.keepers) }
  }

  offer = merge(local.action.offer, { estimate = "0.3s", outputs = ["offer", "copy"] })

  # A keeper offers the key of its host's servers, sealed with the present password. It also copies the sealed key before any of
  # them starts: the receipts of `local` are lost with the work directory, and its own give that back to a runner that has no state yet.
  keeper = {
    description = "Seals the cluster's key as a host has it"
    initial     = "absent"
    params = merge(
      { for name in ["directory", "os_user", "servers"] : name => { applied_by = [] } },
      { members = { applied_by = ["arrive", "offer"] }, replication_password = { applied_by = ["arrive", "offer"], kind = "secret" } },
    )
    transitions = {
      arrive = merge(local.offer, { from = "absent", to = "empty" })
      keep   = { from = "empty", to = "keeping", estimate = "0.05s", outputs = ["copy"], run = "echo \"copy=$USE_KEY_SEALED\" >>\"$CONCERTO_OUTPUT\"" }
      offer  = merge(local.offer, { from = "keeping", to = "keeping" })
      leave  = { from = "keeping", to = "absent", destructive = false }
      depart = { from = "empty", to = "absent", destructive = false, behavior = "leave" }
    }
    provides = {
      copy  = { during = ["empty", "keeping"], data = ["copy"] }
      offer = { during = ["empty", "keeping"], data = ["offer"] }
      kept  = { during = ["keeping"], data = ["servers"] }
    }
    uses = { key = { during = ["keep"], applied_by = [] } }
  }

  # A member of etcd shares the keeper of a node on its host.
  store_keepers = { for name, host in local.store_hosts : name => var.etcd == null || try(var.nodes[name].host == host, false) ? name : "etcd.${name}" }
  keeper_hosts  = merge({ for name, node in var.nodes : name => node.host }, { for name, keeper in local.store_keepers : keeper => local.store_hosts[name] })

  keepers = { for name, host in local.keeper_hosts : "${var.name}-keeper.${name}" => {
    type      = "${var.name}_keeper"
    host      = host
    behaviors = ["arrive", "keep"]
    params = {
      directory = var.directory
      os_user   = var.os_user
      servers = join(" ", concat(
        [for node in keys(var.nodes) : "${var.name}.${node}" if node == name],
        [for store, keeper in local.store_keepers : "${var.name}-etcd.${store}" if keeper == name],
      ))
      members              = local.keeper_hosts
      replication_password = var.replication_password_secret
    }
    connections = { key = "${var.name}-key.key" }
  } }
}
