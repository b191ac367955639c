data "concerto_component_type" "spool" {
  definition = local.spool
}

# [["absent"], ["running"], ["created"]]
output "rests_at" { value = data.concerto_component_type.spool.stable_states[*].places }

# terraform output -raw dot | dot -Tsvg >spool.svg
output "dot" { value = data.concerto_component_type.spool.dot }
