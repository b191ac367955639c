locals {
  name = replace(var.package, "/[+.]/", "_")

  # Each script follows the files whose functions it calls.
  needs = { survey = ["lib"], check = ["lib"], install = ["lib", "apt"], upgrade = ["lib", "apt"], remove = ["lib", "apt"] }
  script = { for name, parts in local.needs :
    name => join("\n", [for part in concat(parts, [name]) : file("${path.module}/scripts/${part}.sh")])
  }
  # The lock orders the actions of this assembly; retries outlast other users of apt.
  apt = { locks = ["apt"], sudo = var.sudo, retries = 2, estimate = "20s" }

  type = {
    description = "A Debian package"
    initial     = "absent"
    params = {
      package    = { applied_by = ["survey"] }
      version    = { applied_by = ["install", "upgrade"] }
      mask_units = { applied_by = [] }
    }
    transitions = {
      # An action of its own, so that a retried install does not take the package for the host's.
      survey = {
        from = "absent", to = "surveyed", behavior = "deploy", estimate = "0.1s", outputs = ["found"], locks = ["apt"]
        run  = local.script.survey
      }
      install = merge(local.apt, { from = "surveyed", to = "installed", behavior = "deploy", run = local.script.install })
      upgrade = merge(local.apt, { from = "installed", to = "installed", run = local.script.upgrade })
      remove  = merge(local.apt, { from = "installed", to = "surveyed", run = local.script.remove, estimate = "5s" })
      forget  = { from = "surveyed", to = "absent", behavior = "remove" }
    }
    provides = { installed = { during = ["installed"], data = ["version"] } }
    checks   = { installed = { run = local.script.check, fallback = "surveyed" } }
  }

  instances = { for host in var.hosts : "${local.name}.${host}" => {
    type      = "package_${local.name}"
    host      = host
    behaviors = ["deploy"]
    params    = { package = var.package, version = var.package_version, mask_units = join(" ", compact(var.mask_units)) }
  } }
}
