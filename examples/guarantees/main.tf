variable "db_version" {
  default = 1
}

variable "web_version" {
  default = 1
}

variable "max_unavailable" {
  default = 1
}

locals {
  servers = ["web.a", "web.b", "web.c"]

  # The scripts only print, so this example is safe to try.
  service = {
    initial = "absent"
    params  = { version = { applied_by = ["start"] } }
    transitions = {
      install = { from = "absent", to = "stopped", behavior = "deploy", run = "echo installed" }
      start   = { from = "stopped", to = "running", behavior = "deploy", run = "echo started $PARAM_VERSION" }
      stop    = { from = "running", to = "stopped", run = "echo stopped" }
      remove  = { from = "stopped", to = "absent", run = "echo removed" }
    }
  }
}

resource "concerto_assembly" "shop" {
  name = "shop"
  types = {
    db = merge(local.service, { provides = { sql = { during = ["running"] } } })
    web = merge(local.service, {
      provides = { http = { during = ["running"] } }
      uses     = { db = { during = ["start", "running"] } }
    })
  }
  instances = merge(
    { db = { type = "db", host = "local", behaviors = ["deploy"], params = { version = var.db_version } } },
    { for name in local.servers : name => {
      type = "web", host = "local", behaviors = ["deploy"], params = { version = var.web_version }, connections = { db = "db.sql" }
    } },
  )
  groups = { web = { members = local.servers, max_unavailable = var.max_unavailable } }

  guarantees = {
    shop_serves = { ports = ["web.*.http"], at_least = 2, after_failure = 2 }
  }
}
