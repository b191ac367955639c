locals {
  wanted = { shop = { type = "front", behaviors = ["deploy"] } }
}

# The type front uses a port of api, which uses one of store. So api-1 and store-1 are added.
data "concerto_synthesis" "shop" {
  types      = local.types
  instances  = local.wanted
  candidates = { for name in keys(local.types) : name => { behaviors = ["deploy"] } }
}

locals {
  design = merge(local.wanted, data.concerto_synthesis.shop.added)
}
