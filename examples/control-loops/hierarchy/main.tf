variable "budget" {
  description = "What the machines may cost. One costs 10, and holds two processes."
  default     = 30
}

locals {
  processes = floor(var.budget / 10) * 2
}

# Requests come first, and the workers get what is left.
resource "concerto_scaler" "web" {
  min    = 1
  max    = local.processes - 1
  wanted = try(data.concerto_probe.load["requests"].values.local.count / 100, null)
}

resource "concerto_scaler" "workers" {
  min    = 1
  max    = local.processes - concerto_scaler.web.size
  wanted = try(data.concerto_probe.load["queue"].values.local.count / 10, null)
}

resource "concerto_placement" "all" {
  machine_types = { small = { capacity = { processes = 2 }, cost = 10 } }
  instances     = { for name in keys(local.instances) : name => { demand = { processes = 1 }, move_cost = 0 } }
  budget        = var.budget
}

output "machines_to_rent" {
  value = concerto_placement.all.machines
}
