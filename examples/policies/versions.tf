terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}
