terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}
variable "hosts" { type = any }
variable "api_key" { ephemeral = true }
variable "tls" { default = "tls" }
provider "concerto" { secrets = { api_key = var.api_key, tls_key = file("${var.tls}/key.pem") } }

module "shop" {
  source     = "../modules/systemd-service"
  name       = "shop"
  replicas   = { for host in keys(var.hosts) : host => { host = host, port = 8001 } }
  packages   = ["python3", "curl"]
  account    = "shop"
  release    = "dist"
  exec_start = "/usr/bin/python3 -u app.py"
  secrets    = { API_KEY = "api_key" }
  files      = { "/etc/shop/shop.conf" = { content = "key={{API_KEY}}\n" } }
  ready      = "curl -fsS localhost:$PORT/health"
  timers     = { nightly = { on = "daily", run = "/usr/bin/python3 report.py" } }
}

module "nginx" {
  source   = "../modules/systemd-service"
  name     = "nginx"
  replicas = { for host in keys(var.hosts) : host => { host = host } }
  packages = ["nginx"]
  unit     = "nginx"
  secrets  = { TLS_KEY = "tls_key" }
  validate = "nginx -t"
  reload   = true
  files = {
    "/etc/nginx/conf.d/shop.conf" = { content = file("nginx.conf") }
    "/etc/nginx/tls/shop.crt"     = { content = file("${var.tls}/cert.pem") }
    "/etc/nginx/tls/shop.key"     = { content = "{{TLS_KEY}}" }
  }
}

resource "concerto_assembly" "shop" {
  name    = "shop"
  hosts   = var.hosts
  include = [module.shop, module.nginx]
}
