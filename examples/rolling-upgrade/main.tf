terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

provider "concerto" {
  secrets = { shop_password = var.password }
}

module "packages" {
  source     = "../modules/package"
  for_each   = { mariadb-server = ["mariadb.service", "mariadb.socket"], haproxy = ["haproxy.service"] }
  package    = each.key
  hosts      = [each.key == "haproxy" ? "front" : "db"]
  mask_units = each.value
  sudo       = var.sudo
}

module "db" {
  source = "../modules/mariadb"
  name   = "db"
  nodes = { main = {
    host    = "db"
    address = var.machines.db.address
    port    = var.machines.db.ports.sql
    package = module.packages["mariadb-server"].installed.db
  } }
  seed       = "main"
  standalone = true
  protect    = var.protect
  database   = { name = "shop", user = "shop", password_secret = "shop_password" }
  directory  = var.directory
  sudo       = var.sudo
}

module "pools" {
  source   = "../modules/process"
  for_each = var.pools
  name     = each.key
  replicas = { for host in each.value.hosts : host => {
    host        = host
    port        = var.machines[host].ports[each.key]
    environment = { ADDRESS = var.machines[host].address }
  } }
  program     = "${path.module}/releases/shop-${each.value.release}"
  command     = "exec ./program"
  ready       = "./program probe"
  healthy     = "./program probe"
  rollout     = { batches = [1], soak = each.value.soak, on_failure = "revert" }
  secrets     = { DB_PASSWORD = "shop_password" }
  connections = { db = module.db.sql, schema = ["schema.tables"] }
}

module "balancer" {
  source      = "../modules/haproxy"
  name        = "balancer"
  host        = "front"
  address     = var.machines.front.address
  port        = var.machines.front.ports.http
  backends    = module.pools[var.live].service
  health_path = "/health"
  package     = module.packages["haproxy"].installed.front
  directory   = var.directory
  sudo        = var.sudo
}

resource "concerto_assembly" "shop" {
  name      = "shop"
  types     = { schema = local.schema_type }
  instances = { schema = local.schema }
  include   = [module.packages, module.db, module.pools, module.balancer]
  hosts     = { for name, machine in var.machines : name => { address = machine.address, port = machine.ssh_port, user = machine.user } }
}

output "estimated_seconds" {
  value = concerto_assembly.shop.plan.estimated_seconds
}

output "measured_seconds" {
  value = concerto_assembly.shop.last_run.seconds
}
