terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "text" {
  default = "Hello"
}

resource "concerto_assembly" "hello" {
  name = "hello"
  types = {
    note = {
      initial = "absent"
      params  = { text = { applied_by = ["write", "rewrite"] } }
      transitions = {
        write   = { from = "absent", to = "written", run = "echo \"$PARAM_TEXT\" >note.txt" }
        rewrite = { from = "written", to = "written", run = "echo \"$PARAM_TEXT\" >note.txt" }
        remove  = { from = "written", to = "absent", run = "rm -f note.txt" }
      }
      checks = { written = { run = "test -f note.txt", fallback = "absent" } }
    }
  }
  instances = {
    note = { type = "note", host = "local", behaviors = ["write"], params = { text = var.text } }
  }
}
