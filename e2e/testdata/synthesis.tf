locals {
  service = {
    initial = "absent"
    transitions = {
      install = { from = "absent", to = "installed", behavior = "deploy" }
      start   = { from = "installed", to = "running", behavior = "deploy" }
      stop    = { from = "running", to = "installed" }
      remove  = { from = "installed", to = "absent" }
    }
  }
  used = { during = ["start", "running", "stop"] }
  up   = { during = ["running"] }

  types = {
    wiki     = merge(local.service, { uses = { sql = local.used, auth = local.used } })
    postgres = merge(local.service, { provides = { sql = local.up } })
    # These two need each other, but krb5 has its library ready before it starts.
    krb5     = merge(local.service, { provides = { auth = local.up, libkrb = { during = ["installed", "running"] } }, uses = { libldap = local.used } })
    openldap = merge(local.service, { provides = { libldap = local.up }, uses = { libkrb = local.used } })
  }

  wanted = {
    wiki = { type = "wiki", behaviors = ["deploy"] }
    db   = { type = "postgres", behaviors = ["deploy"] }
  }
}

# Connects the wiki to db, and adds krb5-1 and openldap-1.
data "concerto_synthesis" "wiki" {
  types     = local.types
  instances = local.wanted
  candidates = {
    postgres = { behaviors = ["deploy"] }
    krb5     = { behaviors = ["deploy"] }
    openldap = { behaviors = ["deploy"] }
  }
}

resource "concerto_assembly" "wiki" {
  name  = "wiki"
  types = local.types
  instances = {
    for name, instance in merge(local.wanted, data.concerto_synthesis.wiki.added) :
    name => merge(instance, { host = "local", connections = data.concerto_synthesis.wiki.connections[name] })
  }
}
