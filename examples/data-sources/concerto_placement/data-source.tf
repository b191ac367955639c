variable "current" {
  description = "Where instances run now: the last apply's assignment."
  type        = map(string)
  default     = {}
}

locals {
  needs = {
    db1   = { demand = { cpu = 2, memory = 8 }, apart = "db", spread_by = "zone" }
    db2   = { demand = { cpu = 2, memory = 8 }, apart = "db", spread_by = "zone" }
    web   = { demand = { cpu = 1.5, memory = 2 }, together = "front" }
    cache = { demand = { cpu = 0.5, memory = 4 }, together = "front", labels = { disk = "ssd" } }
  }
}

data "concerto_placement" "shop" {
  hosts = {
    a = { capacity = { cpu = 4, memory = 16 }, cost = 30, labels = { zone = "east", disk = "ssd" } }
    b = { capacity = { cpu = 2, memory = 8 }, cost = 12, labels = { zone = "east" } }
    c = { capacity = { cpu = 2, memory = 8 }, cost = 14.5, labels = { zone = "west" } }
  }
  instances = {
    for name, need in local.needs : name => merge(need, { current_host = lookup(var.current, name, null) })
  }
}

# In a concerto_assembly: host = data.concerto_placement.shop.assignment["web"]
output "assignment" {
  value = data.concerto_placement.shop.assignment
}
