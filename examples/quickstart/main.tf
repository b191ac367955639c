# A server and a client on this machine. It needs Go, to build ./greeter.
terraform {
  required_providers {
    concerto = { source = "terraform.local/concerto/concerto" }
  }
}

variable "greeting" {
  default = "Hello"
}

locals {
  # Each instance keeps its files under run/<instance>.
  me   = "me=run/$CONCERTO_INSTANCE"
  note = "echo $CONCERTO_INSTANCE $CONCERTO_TRANSITION >>run/history"

  # The transitions that both types share.
  shared = {
    install = {
      from = "absent", to = "installed", behavior = "deploy", estimate = "2s"
      run  = "${local.me}; mkdir -p run; go build -o $me greeter/main.go; ${local.note}"
    }
    stop = {
      from = "running", to = "installed", estimate = "0.1s", timeout = "30s"
      run  = <<-SH
        ${local.me}
        if [ -e $me.ready ] && kill "$(cat $me.pid)"; then
          while [ -e $me.ready ]; do sleep 0.1; done
        fi
        rm -f $me.ready
        ${local.note}
      SH
    }
    remove = {
      from = "installed", to = "absent", estimate = "0.1s"
      run  = "${local.me}; rm -f $me $me.*; ${local.note}"
    }
  }

  server = {
    initial = "absent"
    params  = { greeting = { applied_by = ["start"] } }
    transitions = merge(local.shared, {
      start = {
        from    = "installed", to = "running", behavior = "deploy", estimate = "0.1s", timeout = "30s"
        outputs = ["port"]
        run     = <<-SH
          ${local.me}
          $me serve $me.ready "$PARAM_GREETING" >$me.log 2>&1 &
          echo $! >$me.pid
          until [ -s $me.ready ]; do sleep 0.1; done
          echo "port=$(cat $me.ready)" >>"$CONCERTO_OUTPUT"
          ${local.note}
        SH
      }
    })
    provides = { http = { during = ["running"], data = ["port"] } }
  }

  client = {
    initial = "absent"
    transitions = merge(local.shared, {
      start = {
        from = "installed", to = "running", behavior = "deploy", estimate = "0.1s", timeout = "30s"
        run  = <<-SH
          ${local.me}
          $me poll $me.ready "http://$USE_SERVER_ADDRESS:$USE_SERVER_PORT" >$me.log 2>&1 &
          echo $! >$me.pid
          until [ -s $me.ready ]; do sleep 0.1; done
          ${local.note}
        SH
      }
    })
    uses = { server = { during = ["start", "running", "stop"] } }
  }
}

resource "concerto_assembly" "quickstart" {
  name  = "quickstart"
  types = { server = local.server, client = local.client }
  instances = {
    server = { type = "server", host = "local", behaviors = ["deploy"], params = { greeting = var.greeting } }
    client = { type = "client", host = "local", behaviors = ["deploy"], connections = { server = "server.http" } }
  }
}

output "url" {
  value = "http://127.0.0.1:${concerto_assembly.quickstart.status.server.outputs.port}"
}

output "estimated_seconds" {
  value = concerto_assembly.quickstart.plan.estimated_seconds
}

output "measured_seconds" {
  value = concerto_assembly.quickstart.last_run.seconds
}
