terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

provider "concerto" {
  secrets = { shop_password = var.password }
}

locals {
  # A host is named after its node, so giving a node another machine replaces it.
  machines = { for node, machine in var.nodes : node => var.machines[machine] }
}

module "package" {
  source     = "../modules/package"
  package    = "mariadb-server"
  hosts      = keys(var.nodes)
  mask_units = ["mariadb.service", "mariadb.socket"]
  sudo       = var.sudo
}

module "db" {
  source = "../modules/mariadb"
  name   = "db"
  nodes = { for node, machine in local.machines : node => {
    host         = node
    address      = machine.address
    port         = machine.sql_port
    cluster_port = machine.cluster_port
    package      = module.package.installed[node]
  } }
  seed       = "n1"
  standalone = var.standalone
  settings   = var.settings
  protect    = var.protect
  database   = { name = "shop", user = "shop", password_secret = "shop_password" }
  directory  = var.directory
  sudo       = var.sudo
}

resource "concerto_assembly" "galera" {
  name    = "galera"
  include = [module.package, module.db]
  hosts   = { for node, machine in local.machines : node => { address = machine.address, port = machine.ssh_port, user = machine.user } }
}

output "estimated_seconds" {
  value = concerto_assembly.galera.plan.estimated_seconds
}

output "measured_seconds" {
  value = concerto_assembly.galera.last_run.seconds
}
