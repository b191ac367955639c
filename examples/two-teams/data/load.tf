# More clients need a restart with more connections. The file clients stands in for a measurement.
data "concerto_probe" "load" {
  hosts = { local = {} }
  run   = "echo clients=$(cat '${abspath("clients")}') >>\"$CONCERTO_OUTPUT\""
}

resource "concerto_scaler" "pools" {
  min    = 1
  max    = 4
  wanted = try(data.concerto_probe.load.values.local.clients / 100, null)
}
