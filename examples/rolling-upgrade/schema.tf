# The schema is an instance of its own. Servers read its version, so they restart after a migration and never before.
locals {
  migrate = <<-SH
    MYSQL_PWD=$PARAM_PASSWORD mariadb --no-defaults --protocol=tcp --host="$USE_DB_ADDRESS" --port="$USE_DB_PORT" \
      --user="$USE_DB_USER" "$USE_DB_DATABASE" <"$PARAM_STATEMENTS"
  SH

  schema_type = {
    initial = "absent"
    params = {
      version    = { applied_by = ["create", "migrate"] }
      statements = { applied_by = ["create", "migrate"], kind = "file" }
      password   = { applied_by = [], kind = "secret" }
    }
    transitions = {
      create  = { from = "absent", to = "ready", run = local.migrate, estimate = "0.2s" }
      migrate = { from = "ready", to = "ready", run = local.migrate, estimate = "0.2s", revert = false }
      # The tables go with the database.
      forget = { from = "ready", to = "absent" }
    }
    provides = { tables = { during = ["ready"], data = ["version"] } }
    uses     = { db = { during = ["create", "migrate"], applied_by = [] } }
  }

  schema = {
    type        = "schema"
    host        = "db"
    behaviors   = ["create"]
    connections = { db = module.db.sql[0] }
    params = {
      version = var.schema_version
      # Each migration may run twice, and only adds, so that the release before it still works.
      statements = join("", [for n in range(1, var.schema_version + 1) : file("${path.module}/migrations/${n}.sql")])
      password   = "shop_password"
    }
  }
}
