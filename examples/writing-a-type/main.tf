terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "keep_days" {
  default = 7
}

locals {
  inbox = { type = "spool", host = "local", behaviors = ["deploy"], params = { dir = "inbox", keep_days = var.keep_days } }
}

data "concerto_component_type" "spool" {
  definition = local.spool
}

data "concerto_simulation" "new_value" {
  for_each = { dir = "elsewhere", keep_days = 30 }
  types    = { spool = local.spool }
  from     = { inbox = local.inbox }
  to       = { inbox = merge(local.inbox, { params = merge(local.inbox.params, { (each.key) = each.value }) }) }
}

# [["absent"], ["running"], ["created"]]
output "rests_at" { value = data.concerto_component_type.spool.stable_states[*].places }

# { dir = ["stop", "remove", "deploy"], keep_days = ["stop", "deploy"] }
output "changes" { value = { for param, s in data.concerto_simulation.new_value : param => s.plan.behaviors.inbox } }

resource "concerto_assembly" "mail" {
  name      = "mail"
  types     = { spool = local.spool }
  instances = { inbox = local.inbox }
}
