data "concerto_probe" "load" {
  hosts = { local = {} }
  run   = "echo queue=$(cat '${abspath("queue")}') >>\"$CONCERTO_OUTPUT\""
}

resource "concerto_scaler" "workers" {
  min    = local.scheduled
  max    = 8
  wanted = try(data.concerto_probe.load.values.local.queue / 10, null)
}

module "worker" {
  source    = "../../modules/process"
  name      = "worker"
  replicas  = { for n in range(concerto_scaler.workers.size) : n => { host = "local" } }
  command   = "exec sleep 86400"
  ready     = "true"
  directory = abspath("run")
}

resource "concerto_assembly" "jobs" {
  name    = "jobs"
  include = [module.worker]
}
