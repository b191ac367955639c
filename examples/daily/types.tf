locals {
  unit = {
    start = { from = "stopped", to = "running", run = "systemctl start $PARAM_UNIT", estimate = "5s" }
    stop  = { from = "running", to = "stopped", run = "systemctl stop $PARAM_UNIT", estimate = "2s", destructive = false }
  }
  service = {
    initial     = "stopped"
    params      = { unit = { applied_by = ["start"] } }
    transitions = local.unit
    provides    = { service = { during = ["running"] } }
    checks      = { running = { run = "systemctl is-active $PARAM_UNIT", fallback = "stopped" } }
  }
}
