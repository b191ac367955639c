terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

locals {
  hosts     = { for name, m in var.machines : name => { address = m.address, port = m.ssh_port, user = m.user, connect_timeout = "10s" } }
  app_hosts = { for name, host in local.hosts : name => host if name != "front" }
  front     = var.machines.front
}

# Monitor: which hosts answer, and how many requests a second the balancer gets.
data "concerto_probe" "alive" {
  hosts   = local.app_hosts
  timeout = "5s"
}

data "concerto_probe" "load" {
  hosts = { front = local.hosts.front }
  run   = "echo rate=$(curl -fsS http://$CONCERTO_ADDRESS:${local.front.first_port}/rate) >>\"$CONCERTO_OUTPUT\""
}

# Analyse: how many servers, and where. Without a reading, the size stays.
resource "concerto_scaler" "web" {
  min              = 2
  max              = 6
  wanted           = try(data.concerto_probe.load.values.front.rate / var.rate_per_server, null)
  scale_down_after = var.scale_down_after
}

resource "concerto_placement" "web" {
  hosts       = { for name in keys(local.app_hosts) : name => { capacity = { servers = 2 } } }
  instances   = { for n in range(1, concerto_scaler.web.size + 1) : n => { demand = { servers = 1 }, apart = "pair-${ceil(n / 2)}" } }
  unreachable = data.concerto_probe.alive.unreachable
  lost_after  = var.lost_after
}

# Plan and execute.
module "web" {
  source = "../modules/process"
  name   = "web"
  replicas = { for n, host in concerto_placement.web.assignment :
    n => { host = host, port = var.machines[host].first_port + n, environment = { ADDRESS = var.machines[host].address } }
  }
  program = "${path.module}/web-server"
  command = "exec ./program"
  ready   = "curl -fsS http://$ADDRESS:$PORT/"
  healthy = "curl -fsS http://$ADDRESS:$PORT/"
  rollout = { max_unavailable = 2 }
}

module "balancer" {
  source          = "../modules/haproxy"
  name            = "balancer"
  host            = "front"
  address         = local.front.address
  port            = local.front.first_port
  backends        = module.web.service
  max_unavailable = 2
  frontend_lines  = ["http-request return content-type text/plain lf-string %[fe_req_rate] if { path /rate } { src ${local.front.address} }"]
  # A request that meets a dead server goes to another.
  backend_lines = ["retries 5", "option redispatch 1", "retry-on conn-failure empty-response"]
  directory     = var.directory
  sudo          = var.sudo
}

resource "concerto_assembly" "site" {
  name    = "site"
  include = [module.web, module.balancer]
  hosts = { for name, host in local.hosts :
    name => merge(host, { state = contains(concerto_placement.web.lost_hosts, name) ? "lost" : "up" })
  }
}

output "servers" {
  value = concerto_placement.web.assignment
}
