terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "host" {
  type = object({ address = string, user = optional(string), port = optional(number) })
}

variable "text" {
  default = "Hello"
}

locals {
  note = {
    initial = "absent"
    params  = { text = { kind = "file", applied_by = ["write", "rewrite"] } }
    transitions = {
      write   = { from = "absent", to = "written", behavior = "deploy", run = "cp \"$PARAM_TEXT\" concerto-note.txt" }
      rewrite = { from = "written", to = "written", run = "cp \"$PARAM_TEXT\" concerto-note.txt" }
      remove  = { from = "written", to = "absent", run = "rm -f concerto-note.txt" }
    }
    checks = { written = { run = "test -f concerto-note.txt", fallback = "absent" } }
  }
}

resource "concerto_assembly" "first_host" {
  name  = "first-host"
  types = { note = local.note }
  hosts = { box = var.host }
  instances = {
    note = { type = "note", host = "box", behaviors = ["deploy"], params = { text = var.text } }
  }
}
