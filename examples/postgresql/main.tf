provider "concerto" {
  secrets = { shop = var.password, replication = var.replication_password }
}

locals {
  nodes = ["a", "b", "c"]
}

module "db" {
  source = "../modules/postgresql"
  name   = "db"
  nodes = { for node in local.nodes : node => {
    host    = node
    address = var.machines[node].address
    port    = var.machines[node].sql_port
    package = module.packages["postgresql"].installed[node]
  } }
  primary                     = var.primary
  settings                    = var.settings
  database                    = { name = "shop", user = "shop", password_secret = "shop" }
  replication_password_secret = "replication"
  backup                      = var.backup
  restore                     = var.restore
  protect                     = var.protect
  directory                   = var.directory
  sudo                        = var.sudo
}

module "pooler" {
  source    = "../modules/pgbouncer"
  name      = "pooler"
  host      = "front"
  address   = var.machines.front.address
  port      = var.machines.front.sql_port
  primary   = module.db.primary
  packages  = [for name in ["pgbouncer", "postgresql-client"] : module.packages[name].installed.front]
  directory = var.directory
  sudo      = var.sudo
}

resource "concerto_assembly" "shop" {
  name    = "shop"
  run     = var.run
  include = [module.packages, module.db, module.pooler]
  hosts = { for name, machine in var.machines : name => {
    address         = machine.address
    port            = machine.ssh_port
    user            = machine.user
    connect_timeout = var.connect_timeout
    state           = lookup(var.states, name, "up")
  } }
}
