schema_version = 2
live           = "green"
pools = {
  green = { release = 3, hosts = ["app2", "app3", "app4"] }
}
