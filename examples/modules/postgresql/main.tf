# What the parts share. node.tf has the servers, etcd.tf their store, key.tf what signs their certificates, and leader.tf the port that leads to the primary.
locals {
  # Each script follows the files whose functions it calls.
  needs = {
    install     = ["packages"]
    vet         = ["program", "server", "trial"]
    start       = ["program", "packages", "sealing", "identity", "spawn", "server", "schedule", "launch"]
    configure   = ["program", "server", "schedule"]
    restore     = ["program", "sealing", "identity", "spawn", "server", "schedule", "launch"]
    reseed      = ["program", "spawn", "server", "launch"]
    stop        = ["program", "server"]
    halt        = ["server"]
    remove      = ["server", "schedule"]
    check       = ["program", "server"]
    last        = []
    offer       = ["sealing"]
    look        = ["program"]
    steer       = ["program"]
    etcd_start  = ["packages", "sealing", "identity", "spawn", "etcd", "etcd_launch"]
    etcd_prune  = ["spawn", "etcd", "etcd_launch"]
    etcd_stop   = ["etcd"]
    etcd_remove = ["etcd"]
    etcd_check  = ["etcd"]
  }
  action = merge(
    { for name, parts in local.needs : name => {
      run  = join("\n", [for part in concat(["lib", "daemon"], parts, [name]) : file("${path.module}/scripts/${part}.sh")])
      sudo = var.sudo
    } },
    # These are one command of the program, and nothing else.
    { for name in ["backup", "check_leader"] : name => {
      run  = join("\n", concat([for part in ["lib", "daemon", "program"] : file("${path.module}/scripts/${part}.sh")], ["program ${name}"]))
      sudo = var.sudo
    } },
  )
  program = join("\n", [for part in ["lib", "cluster", "settings", "accounts", "backups", "data", "roles", "health", "commands"] :
    file("${path.module}/program/${part}.py")
  ])

  # Every other port follows from the server's, so that nodes can share an address.
  ports = { for name, node in var.nodes : name => {
    api    = node.port == 5432 ? 8008 : 1024 + (node.port - 1024 + 10000) % 64512
    client = 1024 + (node.port - 1024 + 20000) % 64512
    peer   = 1024 + (node.port - 1024 + 21000) % 64512
  } }

  extra_users     = { for name, user in var.users : name => user if user != null }
  extra_databases = { for name, database in var.databases : name => database if database != null }
  owners          = merge({ for name, database in local.extra_databases : name => coalesce(database.owner, var.database.user) }, { (var.database.name) = var.database.user })
  # By user, the parameter that holds its password. A name could differ from another only in case, which variables do not tell apart.
  password_param = merge({ for name in keys(local.extra_users) : name => "password_${substr(sha1(name), 0, 12)}" }, { (var.database.user) = "password" })
  passwords = merge(
    { for name, user in local.extra_users : local.password_param[name] => user.password_secret },
    { password = var.database.password_secret },
  )
  access = { for name in keys(local.password_param) : name => coalescelist(
    distinct(concat([for database, owner in local.owners : database if owner == name], try(compact(local.extra_users[name].databases), []))),
    [var.database.name],
  ) }

  named_majors = distinct(flatten(concat(
    regexall("[/-]([0-9]+)/bin/?$", var.bin_directory),
    [for package in compact([for node in var.nodes : node.package]) : regexall("^postgresql-([0-9]+)[.]", package)],
  )))
  # Debian 12 has this version.
  major = coalesce(join(" and ", local.named_majors), "15")
}

# A plan sees no data directory, so this remembers the version that the configuration first named. The nodes compare again before they stop.
resource "terraform_data" "major_version" {
  input            = local.major
  triggers_replace = var.name

  lifecycle {
    ignore_changes = [input]
    postcondition {
      condition     = length(local.named_majors) == 0 || self.input == local.major
      error_message = <<-END
        This names PostgreSQL ${local.major}, and the cluster ${var.name} is taken to have version ${self.input}. The module does not upgrade data to a new major version.
        Call it a second time with another name and the new version, copy the data with pg_dump or logical replication, and connect the users to that cluster.
        If the data is of version ${local.major} already, apply once with -replace for this resource.
      END
    }
  }
}

check "unattended_failover" {
  assert {
    condition     = length(var.nodes) < 2 || length(local.stores) >= 3
    error_message = "Unattended failover of ${var.name} needs a third host in `etcd`. With ${length(local.stores)} there, the death of one machine can stop the database until a person acts."
  }
}
