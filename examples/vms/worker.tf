locals {
  worker = {
    initial = "absent"
    transitions = {
      join  = { from = "absent", to = "working", behavior = "deploy", run = "touch ~/\"$CONCERTO_INSTANCE\"" }
      drain = { from = "working", to = "absent", run = "rm ~/\"$CONCERTO_INSTANCE\"" }
    }
  }
}
