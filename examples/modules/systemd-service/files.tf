# Each entry of var.files is a parameter with a path, which the provider puts in place, watches and takes away.
locals {
  # A file gets its secrets through parameters of their own, which keep the user's names unless those are taken.
  stand_ins = { for name in keys(var.secrets) : name => contains(keys(local.params), lower(name)) ? "filed_${name}" : name }
  renamed   = { for name, param in local.stand_ins : "{{${name}}}" => "{{${param}}}" if name != param }

  files = { for path, file in var.files : path => merge(file, {
    param   = "file${substr(replace(path, "/[^A-Za-z0-9]+/", "_"), 0, 80)}_${substr(sha256(path), 0, 6)}"
    secrets = [for name, param in local.stand_ins : param if length(split("{{${name}}}", file.content)) > 1]
    # With braces that match no secret, the provider is told of all, so that it can warn of a misspelt name.
    has_other_braces = anytrue([for name in regexall("\\{\\{([A-Za-z0-9_ -]+)\\}\\}", file.content) : !contains(keys(var.secrets), name[0])])
  }) }

  file_params = merge(
    { for path, file in local.files : file.param => {
      kind       = "file"
      applied_by = local.reloads
      path       = path
      secrets    = file.has_other_braces ? values(local.stand_ins) : file.secrets
      validate   = var.validate == null && length(var.secrets) == 0 ? null : local.action.validate.run
      drift      = file.drift
      # The account reads through the group. It owns what it could not read that way, and what it rewrites.
      owner = file.owner != null ? file.owner : !file.drift || can(regex("[0-3].$", file.mode)) ? var.account : null
      group = file.group != null ? file.group : var.account
      mode  = file.mode != null ? file.mode : length(file.secrets) == 0 ? "0644" : file.group == null && var.account == null ? "0600" : "0640"
    } },
    { for param in values(local.stand_ins) : param => { kind = "secret", applied_by = [] } if length(var.files) > 0 },
  )

  file_values = merge(
    { for file in local.files : file.param =>
      length(local.renamed) == 0 ? file.content : join("", [for part in regexall("\\{\\{\\w+\\}\\}|\\{|[^{]+", file.content) : lookup(local.renamed, part, part)])
    },
    { for name, param in local.stand_ins : param => var.secrets[name] if length(var.files) > 0 },
  )
}
