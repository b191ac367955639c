terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

provider "concerto" {
  plan_program = false
}

variable "hosts" {
  description = "The machines db, a and b."
  type        = map(object({ address = string, user = optional(string), port = optional(number), sudo = optional(bool, true) }))
}

variable "run" {
  type    = list(string)
  default = null
}

variable "lost" {
  type    = set(string)
  default = []
}
