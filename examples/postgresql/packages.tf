module "packages" {
  source = "../modules/package"
  for_each = {
    postgresql        = { hosts = local.nodes, units = ["postgresql.service", "postgresql@.service"] }
    pgbouncer         = { hosts = ["front"], units = ["pgbouncer.service"] }
    postgresql-client = { hosts = ["front"], units = [] }
  }
  package    = each.key
  hosts      = each.value.hosts
  mask_units = each.value.units
  sudo       = var.sudo
}
