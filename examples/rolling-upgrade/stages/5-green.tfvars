schema_version = 2
live           = "green"
pools = {
  blue  = { release = 2, hosts = ["app2", "app3", "app4"] }
  green = { release = 3, hosts = ["app2", "app3", "app4"] }
}
