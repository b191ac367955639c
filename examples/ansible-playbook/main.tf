terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "title" {
  default = "Hello"
}

locals {
  play = "ansible-playbook -i inventory.ini -e \"@$PARAM_VARS\" site.yml"

  site = {
    initial = "absent"
    params = {
      vars = { kind = "file", applied_by = ["deploy", "converge"] }
      # No script reads it. It makes an edit of the playbook a change.
      playbook = { applied_by = ["deploy", "converge"] }
    }
    transitions = {
      deploy   = { from = "absent", to = "deployed", run = "${local.play} --tags deploy", estimate = "5s" }
      converge = { from = "deployed", to = "deployed", run = "${local.play} --tags deploy", estimate = "5s" }
      remove   = { from = "deployed", to = "absent", run = "${local.play} --tags remove", estimate = "5s" }
    }
    # Other instances can wait for this.
    provides = { page = { during = ["deployed"] } }
  }
}

resource "concerto_assembly" "site" {
  name  = "site"
  types = { site = local.site }
  instances = {
    site = {
      type = "site", host = "local", behaviors = ["deploy"]
      params = {
        vars     = jsonencode({ title = var.title, page = "page.txt" })
        playbook = filesha256("site.yml")
      }
    }
  }
}
