run "only_a_new_directory_loses_the_files" {
  command = plan

  assert {
    condition     = length(data.concerto_simulation.new_value["keep_days"].plan.torn_down) == 0
    error_message = "A new keep_days must not tear the spool down."
  }
  assert {
    condition     = contains(data.concerto_simulation.new_value["dir"].plan.destructive, "inbox.remove")
    error_message = "A new dir removes the old one, and the plan has to say so."
  }
}

run "it_deploys" {
  assert {
    condition     = concerto_assembly.mail.status.inbox.places == tolist(["running"])
    error_message = "The spool does not run."
  }
}

run "it_restarts_for_a_new_value" {
  variables {
    keep_days = 1
  }

  assert {
    condition     = concerto_assembly.mail.plan.behaviors.inbox == tolist(["stop", "deploy"])
    error_message = "The spool should stop and start, and need no repair."
  }
}
