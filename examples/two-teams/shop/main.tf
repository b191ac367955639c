module "web" {
  source      = "../../modules/process"
  name        = "web"
  replicas    = { main = { host = "local" } }
  command     = "exec sleep 86400"
  ready       = "true"
  connections = { db = ["data/sql"] }
  directory   = abspath("run")
}

resource "concerto_assembly" "shop" {
  name     = "shop"
  include  = [module.web]
  exchange = { host = "local", directory = abspath("../exchange") }
}
