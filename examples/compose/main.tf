terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

provider "concerto" {
  secrets = { db_password = var.password }
}

data "concerto_compose" "shop" {
  name        = "shop"
  files       = ["compose.yaml"]
  hosts       = { web = ["a", "b"], "*" = ["c"] }
  environment = { REGISTRY = var.registry, RELEASE = var.release }
  secrets     = { DB_PASSWORD = "db_password" }
  command     = var.command
  protect     = var.protect
}

module "balancer" {
  source      = "../modules/haproxy"
  name        = "balancer"
  host        = "front"
  backends    = data.concerto_compose.shop.ports.web
  health_path = "/health"
}

resource "concerto_assembly" "shop" {
  name    = "shop"
  hosts   = { for name, address in var.addresses : name => { address = address, user = var.user, sudo = true } }
  include = [data.concerto_compose.shop, module.balancer]
}
