terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "deploy_key" {
  type      = string
  ephemeral = true
}

variable "db_password" {
  type      = string
  ephemeral = true
}

# The block is optional: without it, hosts are reached with your SSH agent and key files.
provider "concerto" {
  credentials      = { default = { private_key = var.deploy_key } }
  secrets          = { db_password_1 = var.db_password }
  strict_host_keys = true
}
