# The net is that of Listing 6.1 in Maverick Chardet's thesis on Concerto.
data "concerto_component_type" "db" {
  definition = {
    initial = "uninstalled"
    transitions = {
      allocate = { from = "uninstalled", to = "allocated", behavior = "install" }
      conf1    = { from = "allocated", to = "configured", behavior = "install" }
      conf2    = { from = "allocated", to = "configured", behavior = "install" }
      sw       = { from = "configured", to = ["sw1", "sw2"], behavior = "install" }
      run      = { from = "sw1", to = "running", behavior = "install" }
      restore  = { from = "sw2", to = "running", behavior = "install" }
      bak      = { from = "running", to = "read-only", behavior = "backup" }
      rsa      = { from = "read-only", to = "cleaned", behavior = "change-config" }
      res      = { from = "cleaned", to = "allocated", behavior = "change-config" }
      rsb      = { from = "read-only", to = "cleaned", behavior = "uninstall" }
      del      = { from = "cleaned", to = "uninstalled", behavior = "uninstall" }
    }
    uses = { backup_in = { during = ["configured", "sw1", "sw2"] } }
    provides = {
      sql_read   = { during = ["running", "read-only"] }
      sql_write  = { during = ["running"] }
      backup_out = { during = ["read-only"] }
    }
  }
}

# uninstalled, running, read-only and allocated
output "stable_states" { value = data.concerto_component_type.db.stable_states }

# terraform output -raw dot | dot -Tsvg >db.svg
output "dot" { value = data.concerto_component_type.db.dot }
