terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "token" {
  type      = string
  ephemeral = true
}

provider "concerto" {
  secrets = { token = var.token }
}
