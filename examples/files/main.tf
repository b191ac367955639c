locals {
  site = {
    initial = "stopped"
    params = {
      token = { kind = "secret", applied_by = [] }
      pages = { kind = "upload", path = "/srv/site", applied_by = ["start", "reload"] }
      config = {
        kind       = "file"
        path       = "/etc/nginx/conf.d/site.conf"
        secrets    = ["token"]
        validate   = "nginx -t"
        applied_by = ["start", "reload"]
      }
    }
    transitions = {
      start  = { from = "stopped", to = "running", run = "systemctl restart nginx" }
      reload = { from = "running", to = "running", run = "systemctl reload nginx" }
      stop   = { from = "running", to = "stopped", run = "systemctl stop nginx", destructive = false }
    }
  }
}

resource "concerto_assembly" "site" {
  name  = "site"
  types = { site = local.site }
  hosts = { a = { address = "a.example.com", user = "deploy", sudo = true } }
  instances = {
    site = { type = "site", host = "a", behaviors = ["start"], params = { token = "token", pages = "site", config = file("site.conf") } }
  }
}
