locals {
  backup = { from = "running", to = "running", run = "pg_dumpall -U postgres >backup.sql", estimate = "1m" }
  patch  = { from = "ready", to = "ready", run = "apt-get -y upgrade && systemctl reboot", reboots = true, estimate = "2m" }
}

resource "concerto_assembly" "shop" {
  name  = "shop"
  run   = var.run
  hosts = { for name, host in var.hosts : name => merge(host, { state = contains(var.lost, name) ? "lost" : "up" }) }
  types = {
    db  = merge(local.service, { transitions = merge(local.unit, { backup = local.backup }) })
    web = merge(local.service, { uses = { db = { during = ["start", "running", "stop"] } } })
    os  = { initial = "ready", transitions = { patch = local.patch } }
  }
  instances = {
    db    = { type = "db", host = "db", behaviors = ["start"], params = { unit = "postgresql" } }
    web-a = { type = "web", host = "a", behaviors = ["start"], params = { unit = "shop" }, connections = { db = "db.service" } }
    web-b = { type = "web", host = "b", behaviors = ["start"], params = { unit = "shop" }, connections = { db = "db.service" } }
    os-a  = { type = "os", host = "a", behaviors = [] }
    os-b  = { type = "os", host = "b", behaviors = [] }
  }
  groups = {
    web   = { members = ["web-a", "web-b"] }
    fleet = { members = ["os-a", "os-b"], max_unavailable = "100%" }
  }
}
