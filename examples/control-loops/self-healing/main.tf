module "worker" {
  source    = "../../modules/process"
  name      = "worker"
  replicas  = { for n in range(2) : n => { host = "local" } }
  command   = "exec sleep 86400"
  ready     = "true"
  directory = abspath("run")
}

resource "concerto_assembly" "jobs" {
  name    = "jobs"
  include = [module.worker]
}
