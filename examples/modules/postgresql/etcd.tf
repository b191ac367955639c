locals {
  # A member on a node's host takes that node's name, address and ports, so it stays as it is when `etcd` begins to list the host.
  node_on     = { for name, node in var.nodes : node.host => name... }
  store_hosts = var.etcd == null ? { for name, node in var.nodes : name => node.host } : { for host in compact(var.etcd) : try(local.node_on[host][0], host) => host }
  stores = { for name, host in local.store_hosts : name => {
    own_address = try(local.node_on[host], null) == null ? "" : var.nodes[name].address
    client_port = try(local.ports[name], values(local.ports)[0]).client
    peer_port   = try(local.ports[name], values(local.ports)[0]).peer
  } }

  store = {
    description = "A member of the etcd cluster in which Patroni elects the primary"
    initial     = "absent"
    params = merge(
      { for name in ["directory", "os_user"] : name => { applied_by = ["install"] } },
      { for name in ["own_address", "client_port", "peer_port"] : name => { applied_by = ["start"] } },
      {
        host_address = { applied_by = ["start"], kind = "address" }
        unit_lines   = { applied_by = ["start"], default = "TimeoutStopSec=30" }
        members      = { applied_by = ["prune"] }
        peer_wait    = { applied_by = [] }
      },
      { replication_password = { applied_by = [], kind = "secret" } },
    )
    transitions = {
      install = { from = "absent", to = "stopped" }
      start   = merge(local.action.etcd_start, { from = "stopped", to = "running", estimate = "2s", undo = "stop" })
      prune   = merge(local.action.etcd_prune, { from = "running", to = "running", estimate = "0.2s" })
      stop    = merge(local.action.etcd_stop, { from = "running", to = "stopped", estimate = "0.5s" })
      # A member leaves without stopping first: the second of two could not be removed otherwise.
      leave  = merge(local.action.etcd_remove, { from = "running", to = "absent", estimate = "1s" })
      remove = merge(local.action.etcd_remove, { from = "stopped", to = "absent", estimate = "1s" })
    }
    provides = { client = { during = ["running"], data = ["own_address", "client_port"] } }
    uses     = { for port in ["key", "keeper"] : port => { during = ["start"], applied_by = [] } }
    claims   = { "tcp:{client_port}" = ["running"], "tcp:{peer_port}" = ["running"] }
    checks = {
      running = merge(local.action.etcd_check, { fallback = "stopped", undo = "stop", healthy_within = var.peer_wait_seconds })
    }
  }

  store_instances = { for name, store in local.stores : "${var.name}-etcd.${name}" => {
    type      = "${var.name}_etcd"
    host      = local.store_hosts[name]
    behaviors = ["install", "start"]
    params = merge(store, {
      directory = var.directory
      os_user   = var.os_user
      members   = join(" ", [for name in keys(local.stores) : "${var.name}-etcd.${name}"])
      peer_wait = var.peer_wait_seconds

      replication_password = var.replication_password_secret
    })
    connections = { key = "${var.name}-key.key", keeper = "${var.name}-keeper.${local.store_keepers[name]}.kept" }
  } }

  store_group = {
    members         = keys(local.store_instances)
    data            = ["own_address", "client_port", "peer_port"]
    max_unavailable = length(local.stores)
    batches         = [for store in local.stores : 1]
  }
}
