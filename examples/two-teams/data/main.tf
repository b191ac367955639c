module "db" {
  source      = "../../modules/process"
  name        = "db"
  replicas    = { main = { host = "local" } }
  command     = "exec sleep 86400"
  ready       = "true"
  environment = { MAX_CONNECTIONS = concerto_scaler.pools.size * 100 }
  directory   = abspath("run")
}

resource "concerto_assembly" "data" {
  name     = "data"
  include  = [module.db]
  exchange = { host = "local", directory = abspath("../exchange") }
  exports  = { sql = { port = module.db.service[0], when_used = "ask" } }
}
