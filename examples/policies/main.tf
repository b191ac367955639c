variable "databases" {
  type    = list(string)
  default = ["orders", "stock"]
}

variable "max_seconds" {
  type    = number
  default = 600
}

variable "may_tear_down" {
  type    = list(string)
  default = []
}

resource "concerto_assembly" "shop" {
  name = "shop"
  types = {
    # The scripts only print, so this example is safe to try.
    db = {
      initial = "absent"
      transitions = {
        deploy = { from = "absent", to = "running", estimate = "5m", run = "echo created" }
        remove = { from = "running", to = "absent", estimate = "10s", run = "echo dropped" }
      }
    }
  }
  instances = { for name in var.databases : name => { type = "db", host = "local", behaviors = ["deploy"] } }

  lifecycle {
    postcondition {
      condition     = self.plan.max_seconds <= var.max_seconds
      error_message = "The change may take ${self.plan.max_seconds} s, and the window is ${var.max_seconds} s."
    }
    postcondition {
      condition = alltrue([for name in self.plan.torn_down : contains(var.may_tear_down, name)])
      # `destructive` may be null until the first change after an upgrade of the provider.
      error_message = join(" ", concat(
        ["The change tears down ${join(", ", self.plan.torn_down)}."],
        [for action in coalesce(self.plan.destructive, []) : "It may run ${action}."],
      ))
    }
  }
}
