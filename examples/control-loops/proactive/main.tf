variable "busy_hours" {
  description = "The jobs to expect, by the hour in UTC."
  type        = map(number)
  default     = { "08" = 30, "09" = 50, "17" = 40 }
}

locals {
  # plantimestamp(), unlike timestamp(), is the same in the plan and its apply.
  expected = max([for ahead in ["0m", "15m"] : lookup(var.busy_hours, formatdate("hh", timeadd(plantimestamp(), ahead)), 0)]...)
}

# The schedule is the floor, so it holds while the probe has no value.
resource "concerto_scaler" "workers" {
  min    = min(8, max(1, ceil(local.expected / 10)))
  max    = 8
  wanted = try(data.concerto_probe.load.values.local.queue / 10, null)
}
