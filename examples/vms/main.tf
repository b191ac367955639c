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

  types = { worker = local.worker }
}
