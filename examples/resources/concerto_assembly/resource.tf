locals {
  cache = {
    initial = "absent"
    params  = { port = { applied_by = ["start"], default = 6379 } }
    transitions = {
      install = { from = "absent", to = "installed", behavior = "deploy", run = "apt-get install -y redis-server", estimate = "20s", locks = ["apt"] }
      start   = { from = "installed", to = "running", behavior = "deploy", run = "/opt/site/cache start \"$PARAM_PORT\"", undo = "stop" }
      stop    = { from = "running", to = "installed", run = "/opt/site/cache stop" }
      remove  = { from = "installed", to = "absent", run = "apt-get remove -y redis-server", locks = ["apt"] }
    }
    provides = { redis = { during = ["running"], data = ["port"] } }
    checks   = { running = { run = "redis-cli -p \"$PARAM_PORT\" ping", fallback = "installed", undo = "stop" } }
  }

  app = {
    initial = "absent"
    params  = { release = { applied_by = ["fetch", "upgrade"] } }
    transitions = {
      fetch   = { from = "absent", to = "fetched", behavior = "deploy", run = "/opt/site/app fetch \"$PARAM_RELEASE\"", estimate = "30s" }
      upgrade = { from = "fetched", to = "fetched", run = "/opt/site/app fetch \"$PARAM_RELEASE\"" }
      start   = { from = "fetched", to = "running", behavior = "deploy", run = "/opt/site/app start \"$USE_CACHE_ADDRESS:$USE_CACHE_PORT\"" }
      stop    = { from = "running", to = "fetched", run = "/opt/site/app stop" }
      remove  = { from = "fetched", to = "absent", run = "/opt/site/app remove" }
    }
    uses = { cache = { during = ["start", "running", "stop"] } }
  }
}

resource "concerto_assembly" "site" {
  name  = "site"
  types = { cache = local.cache, app = local.app }

  hosts = {
    back  = { address = "back.example.com", user = "deploy", sudo = true }
    front = { address = "front.example.com", user = "deploy" }
  }

  instances = {
    cache = { type = "cache", host = "back", behaviors = ["deploy"], protect = true }
    app   = { type = "app", host = "front", behaviors = ["deploy"], params = { release = "2.4.1" }, connections = { cache = "cache.redis" } }
  }
}
