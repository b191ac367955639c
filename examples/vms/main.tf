terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "machines" {
  description = "Machines that already exist, for the stand-in to hand out."
  type        = map(object({ address = string, port = optional(number), user = optional(string) }))
}

# Stands in for aws_instance or its like: it gets a new id whenever it is replaced.
resource "terraform_data" "vm" {
  for_each         = var.machines
  input            = each.value
  triggers_replace = each.value

  lifecycle {
    # Keeps the old machine until its instances have left it.
    create_before_destroy = true
  }
}

resource "concerto_assembly" "workers" {
  name = "workers"

  hosts = { for name, vm in terraform_data.vm : name => {
    id      = vm.id
    address = vm.output.address
    port    = vm.output.port
    user    = vm.output.user
  } }

  # The keys come from the variable, so the plan knows them before the machines exist.
  instances = { for name in keys(var.machines) : "worker-${name}" => {
    type = "worker", host = name, behaviors = ["deploy"]
  } }

  types = {
    worker = {
      initial = "absent"
      transitions = {
        join  = { from = "absent", to = "working", behavior = "deploy", run = "touch ~/\"$CONCERTO_INSTANCE\"" }
        drain = { from = "working", to = "absent", run = "rm ~/\"$CONCERTO_INSTANCE\"" }
      }
    }
  }
}
