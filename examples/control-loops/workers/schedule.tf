variable "busy_hours" {
  description = "The jobs to expect, by the hour in UTC, such as { \"08\" = 30 }."
  type        = map(number)
  default     = {}
}

locals {
  # plantimestamp(), unlike timestamp(), is the same in the plan and its apply.
  expected = max([for ahead in ["0m", "15m"] : lookup(var.busy_hours, formatdate("hh", timeadd(plantimestamp(), ahead)), 0)]...)
  # The schedule is the scaler's floor, so it holds while the probe has no value.
  scheduled = min(8, max(1, ceil(local.expected / 10)))
}
