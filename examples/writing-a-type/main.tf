variable "keep_days" {
  default = 7
}

locals {
  inbox = { type = "spool", host = "local", behaviors = ["deploy"], params = { dir = "inbox", keep_days = var.keep_days } }
}

data "concerto_simulation" "new_value" {
  for_each = { dir = "elsewhere", keep_days = 30 }
  types    = { spool = local.spool }
  from     = { inbox = local.inbox }
  to       = { inbox = merge(local.inbox, { params = merge(local.inbox.params, { (each.key) = each.value }) }) }
}

# { dir = ["stop", "remove", "deploy"], keep_days = ["stop", "deploy"] }
output "changes" { value = { for param, s in data.concerto_simulation.new_value : param => s.plan.behaviors.inbox } }

resource "concerto_assembly" "mail" {
  name      = "mail"
  types     = { spool = local.spool }
  instances = { inbox = local.inbox }
}
