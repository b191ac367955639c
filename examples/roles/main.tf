terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "active" {
  description = "The schedulers that are to send the invoices. More than one has no plan."
  type        = list(string)
  default     = ["a"]
}

resource "concerto_assembly" "billing" {
  name = "billing"
  types = {
    scheduler = {
      initial = "absent"
      transitions = {
        start = { from = "absent", to = "passive" }
        stop  = { from = "passive", to = "absent", destructive = false }
        # Making the directory fails if another scheduler still has it.
        activate   = { from = "passive", to = "active", run = "mkdir active; echo $CONCERTO_INSTANCE >active/name" }
        deactivate = { from = "active", to = "passive", run = "test ! -e stuck; rm -r active" }
      }
      claims   = { "assembly:billing" = ["active"] }
      provides = { jobs = { during = ["active"] } }
    }
    dashboard = {
      initial = "off"
      transitions = {
        start = { from = "off", to = "on", run = "echo $USE_JOBS >dashboard" }
        stop  = { from = "on", to = "off", run = "rm dashboard", destructive = false }
      }
      uses = { jobs = { during = ["start", "on", "stop"] } }
    }
  }
  instances = merge(
    { for name in ["a", "b"] : name => {
      type = "scheduler", host = "local", behaviors = contains(var.active, name) ? ["start", "activate"] : ["start"]
    } },
    { dashboard = { type = "dashboard", host = "local", behaviors = ["start"], connections = { jobs = "${var.active[0]}.jobs" } } },
  )
}
