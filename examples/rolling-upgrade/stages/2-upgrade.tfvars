schema_version = 2
live           = "blue"
pools = {
  blue = { release = 2, hosts = ["app1", "app2", "app3"] }
}
