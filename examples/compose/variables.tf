variable "addresses" {
  description = "The machines. front has HAProxy, and the others have Compose."
  type        = object({ front = string, a = string, b = string, c = string })
}

variable "user" {
  description = "Logs in to the machines, and may use sudo."
  type        = string
  default     = "deploy"
}

variable "password" {
  description = "The database's password."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "registry" {
  description = "Where the machines find the image shop."
  type        = string
}

variable "release" {
  description = "The image's tag."
  type        = string
}

variable "command" {
  description = "Compose on the machines. Default: docker compose."
  type        = string
  default     = null
}

variable "protect" {
  description = "Set this to false, and apply, before a destroy."
  type        = bool
  default     = null
}
