data "concerto_probe" "balancers" {
  hosts = {
    front1 = { address = "10.0.0.2" }
    front2 = { address = "10.0.0.3" }
  }
  run     = "echo connections=$(ss -Htn state established 'sport = :443' | wc -l) >>\"$CONCERTO_OUTPUT\""
  timeout = "5s"
}

# The sum is null unless both have answered, since half of it would look like half of the load.
output "connections" {
  value = try(sum([for name in ["front1", "front2"] : data.concerto_probe.balancers.values[name].connections]), null)
}
