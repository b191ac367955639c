data "concerto_probe" "balancers" {
  hosts = {
    front1 = { address = "10.0.0.2" }
    front2 = { address = "10.0.0.3" }
  }
  # In `ss | wc -l`, a failure of ss would read as no connections.
  run     = <<-EOT
    sockets=$(ss -Htn state established 'sport = :443')
    echo "connections=$(printf '%s' "$sockets" | grep -c .)" >>"$CONCERTO_OUTPUT"
  EOT
  timeout = "5s"
}

locals {
  readings = [for host in values(data.concerto_probe.balancers.values) : host.connections]
  servers  = sum(concat([0], local.readings)) / 500
}

# With one reading of the two, the size may grow but does not shrink: half of the sum would look like half of the load.
resource "concerto_scaler" "web" {
  min    = length(local.readings) == 2 ? 2 : min(20, max(2, ceil(local.servers)))
  max    = 20
  wanted = length(local.readings) == 2 ? local.servers : null
}
