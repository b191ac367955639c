data "concerto_probe" "load" {
  hosts = { local = {} }
  run   = <<-EOT
    echo requests=$(cat '${abspath("requests")}') >>"$CONCERTO_OUTPUT"
    echo queue=$(cat '${abspath("queue")}') >>"$CONCERTO_OUTPUT"
  EOT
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
  name      = "jobs"
  types     = merge(module.web.types, module.worker.types)
  instances = local.instances
}
