# A script that fails gives no values at all, so each reading has a probe of its own.
data "concerto_probe" "load" {
  for_each = toset(["requests", "queue"])
  hosts    = { local = {} }
  run      = "echo count=$(cat '${abspath(each.key)}') >>\"$CONCERTO_OUTPUT\""
}

module "web" {
  source    = "../../modules/process"
  name      = "web"
  replicas  = { for n in range(concerto_scaler.web.size) : n => { host = "local" } }
  command   = "exec sleep 86400"
  ready     = "true"
  directory = abspath("run")
}

module "worker" {
  source    = "../../modules/process"
  name      = "worker"
  replicas  = { for n in range(concerto_scaler.workers.size) : n => { host = "local" } }
  command   = "exec sleep 86400"
  ready     = "true"
  directory = abspath("run")
}

locals {
  instances = merge(module.web.instances, module.worker.instances)
}

resource "concerto_assembly" "jobs" {
  name    = "jobs"
  include = [module.web, module.worker]
}
