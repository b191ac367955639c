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
