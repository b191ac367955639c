terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

provider "concerto" {
  secrets = { shop_password = var.password }
}

module "db" {
  source     = "../../modules/mariadb"
  name       = "db"
  nodes      = { main = { host = "db", address = var.machine.address, port = var.sql_port } }
  seed       = "main"
  standalone = true
  protect    = var.protect
  settings   = { max_connections = var.max_connections }
  database   = { name = "shop", user = "shop", password_secret = "shop_password" }
  directory  = var.directory
  sudo       = var.sudo
}

resource "concerto_assembly" "data" {
  name    = "data"
  hosts   = { db = var.machine, ops = var.ops }
  include = [module.db]

  exchange = { host = "ops", directory = var.exchange }
  exports  = { sql = { port = module.db.sql[0], when_used = var.when_used } }
}
