variable "db_version" {
  default = 1
}

variable "web_version" {
  default = 1
}

variable "max_unavailable" {
  default = 1
}

locals {
  servers = ["web.a", "web.b", "web.c"]

  # The scripts only print, so this example is safe to try.
  service = {
    initial = "absent"
    params  = { version = { applied_by = ["start"] } }
    transitions = {
      install = { from = "absent", to = "stopped", behavior = "deploy", run = "echo installed" }
      start   = { from = "stopped", to = "running", behavior = "deploy", run = "echo started $PARAM_VERSION" }
      stop    = { from = "running", to = "stopped", run = "echo stopped" }
      remove  = { from = "stopped", to = "absent", run = "echo removed" }
    }
  }
}
