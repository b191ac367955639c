terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "machines" {
  description = "Machines that already exist, for the stand-in to hand out."
  type        = map(object({ address = string, port = optional(number), user = optional(string) }))
}
