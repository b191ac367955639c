terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

module "packages" {
  source     = "../modules/package"
  for_each   = { etcd-server = ["etcd.service"], etcd-client = [] }
  package    = each.key
  hosts      = var.members
  mask_units = each.value
  sudo       = var.sudo
}

module "etcd" {
  source    = "../modules/etcd"
  hosts     = var.members
  flags     = var.flags
  ports     = { for name, machine in var.machines : name => machine.ports }
  packages  = [for package in module.packages : package.installed]
  protect   = var.protect
  directory = var.directory
  sudo      = var.sudo
}

resource "concerto_assembly" "store" {
  name    = "store"
  include = [module.packages, module.etcd]
  hosts = { for name, machine in var.machines : name => {
    address = machine.address
    port    = machine.ssh_port
    user    = machine.user
    state   = contains(var.lost, name) ? "lost" : "up"
  } }
}
