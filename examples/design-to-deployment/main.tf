terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "inventory" {
  description = "The machines that may be used. Each needs BusyBox."
  type = map(object({
    address = string
    port    = optional(number)
    user    = optional(string)
    memory  = number
    cost    = optional(number)
  }))
}

variable "current" {
  description = "Where instances run now. Each apply writes it to placement.auto.tfvars.json."
  type        = map(string)
  default     = {}
}

# Where the design runs. Instances of one type claim the same port, so they are kept apart.
data "concerto_placement" "shop" {
  hosts = { for name, host in var.inventory : name => { capacity = { memory = host.memory }, cost = host.cost } }
  instances = {
    for name, instance in local.design : name => {
      demand       = { memory = local.memory[instance.type] }
      apart        = instance.type
      current_host = lookup(var.current, name, null)
    }
  }
}

locals {
  assignment = data.concerto_placement.shop.assignment
}

resource "concerto_assembly" "shop" {
  name  = "shop"
  types = local.types
  hosts = { for name, host in var.inventory : name => { address = host.address, port = host.port, user = host.user } }
  instances = {
    for name, instance in local.design : name => merge(instance, {
      host        = local.assignment[name]
      connections = data.concerto_synthesis.shop.connections[name]
    })
  }
}

# A data source remembers nothing, so the assignment goes to a file that the next run reads.
resource "terraform_data" "placement" {
  triggers_replace = local.assignment
  provisioner "local-exec" {
    command     = "printf '%s\\n' \"$VALUES\" >placement.auto.tfvars.json"
    environment = { VALUES = jsonencode({ current = local.assignment }) }
  }
}

output "assignment" {
  value = local.assignment
}

output "url" {
  value = "http://${var.inventory[local.assignment.shop].address}:${local.services.front.port}/"
}
