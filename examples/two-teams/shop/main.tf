terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

provider "concerto" {
  secrets = { shop_password = var.password }
}

module "web" {
  source = "../../modules/process"
  name   = "web"
  replicas = { for name, port in var.web_ports :
    name => { host = "front", port = port, environment = { ADDRESS = var.machine.address } }
  }
  program     = "${path.module}/../../rolling-upgrade/releases/shop-1"
  command     = "exec ./program"
  ready       = "./program probe"
  healthy     = "./program probe"
  secrets     = { DB_PASSWORD = "shop_password" }
  connections = { db = ["data/sql"], schema = ["schema.tables"] }
}

module "balancer" {
  source      = "../../modules/haproxy"
  name        = "balancer"
  host        = "front"
  address     = var.machine.address
  port        = var.http_port
  backends    = module.web.service
  health_path = "/health"
  directory   = var.directory
  sudo        = var.sudo
}

resource "concerto_assembly" "shop" {
  name      = "shop"
  hosts     = { front = var.machine, ops = var.ops }
  types     = { schema = local.schema_type }
  instances = { schema = local.schema }
  include   = [module.web, module.balancer]

  exchange = { host = "ops", directory = var.exchange, wait = "10m" }
}
