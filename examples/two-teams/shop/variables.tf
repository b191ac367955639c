variable "http_port" {
  type    = number
  default = 80
}

variable "web_ports" {
  type    = map(number)
  default = { a = 8001, b = 8002 }
}

variable "machine" {
  description = "The team's own machine."
  type        = object({ address = string, user = optional(string), port = optional(number) })
}

variable "ops" {
  description = "The machine that holds the exchange, with this team's account there."
  type        = object({ address = string, user = optional(string), port = optional(number) })
}

variable "exchange" {
  type    = string
  default = "/srv/concerto"
}

variable "password" {
  description = "The password of the database user shop. The exchange never carries it, so both teams are told."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "directory" {
  type    = string
  default = "/var/lib/concerto"
}

variable "sudo" {
  type    = bool
  default = true
}
