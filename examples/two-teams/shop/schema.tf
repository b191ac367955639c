# The shop owns its tables, in the data team's database. It is in that port only while it creates them.
locals {
  schema_type = {
    initial = "absent"
    params = {
      statements = { applied_by = ["create"], kind = "file" }
      password   = { applied_by = [], kind = "secret" }
    }
    transitions = {
      create = { from = "absent", to = "ready", estimate = "0.2s", run = <<-SH
        MYSQL_PWD=$PARAM_PASSWORD mariadb --no-defaults --protocol=tcp --host="$USE_DB_ADDRESS" --port="$USE_DB_PORT" \
          --user="$USE_DB_USER" "$USE_DB_DATABASE" <"$PARAM_STATEMENTS"
      SH
      }
      forget = { from = "ready", to = "absent" }
    }
    provides = { tables = { during = ["ready"] } }
    uses     = { db = { during = ["create"], applied_by = [] } }
  }

  schema = {
    type        = "schema"
    host        = "front"
    behaviors   = ["create"]
    connections = { db = "data/sql" }
    params      = { statements = file("${path.module}/../../rolling-upgrade/migrations/1.sql"), password = "shop_password" }
  }
}
