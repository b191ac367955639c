resource "concerto_assembly" "site" {
  name  = "site"
  hosts = { a = { address = "a.example.com", user = "deploy" } }
  types = {
    cache = {
      initial = "stopped"
      params  = { port = { applied_by = ["start"] } }
      transitions = {
        start = { from = "stopped", to = "running", run = "cachectl start $PARAM_PORT" }
        stop  = { from = "running", to = "stopped", run = "cachectl stop", destructive = false }
      }
      provides = { socket = { during = ["running"], data = ["port"] } }
    }
    app = {
      initial = "stopped"
      transitions = {
        start = { from = "stopped", to = "running", run = "appctl start $USE_CACHE_PORT" }
        stop  = { from = "running", to = "stopped", run = "appctl stop", destructive = false }
      }
      uses = { cache = { during = ["start", "running", "stop"] } }
    }
  }
  instances = {
    cache = { type = "cache", host = "a", behaviors = ["start"], params = { port = 6379 } }
    app   = { type = "app", host = "a", behaviors = ["start"], connections = { cache = "cache.socket" } }
  }
}
