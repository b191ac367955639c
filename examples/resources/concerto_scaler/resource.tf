data "concerto_probe" "queue" {
  hosts = { broker = { address = "10.0.0.5" } }
  run   = "echo jobs=$(redis-cli llen jobs) >>\"$CONCERTO_OUTPUT\""
}

# One worker for every 100 jobs. If the probe has no value, the size stays.
resource "concerto_scaler" "workers" {
  min    = 2
  max    = 20
  wanted = try(data.concerto_probe.queue.values.broker.jobs / 100, null)
}

output "workers" {
  value = [for n in range(concerto_scaler.workers.size) : "worker-${n}"]
}
