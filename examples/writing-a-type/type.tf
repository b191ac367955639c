locals {
  # A directory, and a process that deletes the old files in it.
  spool = {
    initial = "absent"
    params = {
      dir       = { applied_by = ["create"] }
      keep_days = { applied_by = ["start"], default = 7 }
    }
    transitions = {
      create = { from = "absent", to = "created", behavior = "deploy", estimate = "1s", run = "mkdir -p \"$PARAM_DIR/files\"" }
      start = {
        from = "created", to = "running", behavior = "deploy", estimate = "2s", undo = "stop"
        run  = <<-EOT
          while sleep 1; do find "$PARAM_DIR/files" -type f -mtime "+$PARAM_KEEP_DAYS" -delete; done &
          echo $! >"$PARAM_DIR/pid"
        EOT
      }
      stop = {
        from = "running", to = "created", estimate = "1s"
        run  = <<-EOT
          [ ! -f "$PARAM_DIR/pid" ] || kill "$(cat "$PARAM_DIR/pid")" || true
          rm -f "$PARAM_DIR/pid"
        EOT
      }
      empty  = { from = "running", to = "running", destructive = true, run = "find \"$PARAM_DIR/files\" -type f -delete" }
      remove = { from = "created", to = "absent", run = "rm -rf \"$PARAM_DIR/files\"" }
    }
    provides         = { files = { during = ["created", "running"], data = ["dir"] } }
    claims           = { "dir:{dir}" = ["created", "running"] }
    checks           = { running = { run = "kill -0 \"$(cat \"$PARAM_DIR/pid\")\"", fallback = "created", undo = "stop" } }
    manual_behaviors = ["empty"]
  }
}
