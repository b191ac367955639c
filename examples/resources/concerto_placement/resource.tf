locals {
  hosts = { for n in [1, 2, 3] : "app${n}" => { address = "10.0.0.${n}" } }
}

data "concerto_probe" "alive" {
  hosts = local.hosts
}

resource "concerto_placement" "web" {
  hosts       = { for name in keys(local.hosts) : name => { capacity = { memory = 8 } } }
  instances   = { for name in ["web1", "web2"] : name => { demand = { memory = 2 }, apart = "web" } }
  unreachable = data.concerto_probe.alive.unreachable
}

# Give these to the assembly, and each instance the host that concerto_placement.web.assignment names.
output "hosts" {
  value = { for name, host in local.hosts :
    name => merge(host, { state = contains(concerto_placement.web.lost_hosts, name) ? "lost" : "up" })
  }
}
