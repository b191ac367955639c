schema_version = 1
live           = "blue"
pools = {
  blue = { release = 1, hosts = ["app1", "app2", "app3"] }
}
