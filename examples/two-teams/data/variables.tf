variable "when_used" {
  type    = string
  default = "refuse"
}

variable "sql_port" {
  type    = number
  default = 3306
}

variable "max_connections" {
  type    = number
  default = 100
}

variable "protect" {
  type    = bool
  default = true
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
