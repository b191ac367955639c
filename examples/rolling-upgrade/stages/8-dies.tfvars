schema_version = 2
live           = "green"
pools = {
  green = { release = 5, hosts = ["app2", "app3", "app4"], soak = "1m" }
}
