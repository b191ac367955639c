terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

data "concerto_compose" "shop" {
  name  = "shop"
  files = ["compose.yaml"]
  hosts = { web = ["a", "b"], "*" = ["c"] }
}

resource "concerto_assembly" "shop" {
  name    = "shop"
  hosts   = { for name in ["a", "b", "c"] : name => { address = "${name}.example.com", user = "deploy", sudo = true } }
  include = [data.concerto_compose.shop]
}
