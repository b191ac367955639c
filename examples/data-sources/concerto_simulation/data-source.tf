locals {
  steps = {
    install = { from = "absent", to = "installed", behavior = "deploy", estimate = "40s" }
    start   = { from = "installed", to = "running", behavior = "deploy", estimate = "5s" }
    stop    = { from = "running", to = "installed", estimate = "2s" }
    upgrade = { from = "installed", to = "installed", estimate = "30s" }
  }
  types = {
    db  = { initial = "absent", transitions = local.steps, provides = { sql = { during = ["running"] } } }
    web = { initial = "absent", transitions = local.steps, uses = { db = { during = ["start", "running", "stop"] } } }
  }
  shop = {
    db  = { type = "db", host = "local", behaviors = ["deploy"] }
    web = { type = "web", host = "local", behaviors = ["deploy"], connections = { db = "db.sql" } }
  }
}

data "concerto_simulation" "deploy" {
  types = local.types
  to    = local.shop
}

data "concerto_simulation" "upgrade" {
  types   = local.types
  from    = local.shop
  program = <<-EOT
    pushB(web, stop)
    pushB(db, stop)
    pushB(db, upgrade)
    pushB(db, deploy)
    wait(db)
    pushB(web, deploy)
  EOT
}

# max(db.install + db.start, web.install) + web.start
output "formula" { value = data.concerto_simulation.deploy.formula }

# { aeolus = 50, per_component = 90, sequential = 90 }
output "compare" { value = data.concerto_simulation.deploy.compare_seconds }

# { "db.sql" = 37 }
output "downtime" { value = data.concerto_simulation.upgrade.plan.downtime_seconds }
