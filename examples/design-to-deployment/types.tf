# The catalog. Every service is BusyBox's web server with one page, which gives
# its own name and then the answer of the service that it uses.
locals {
  me = "me=$HOME/shop/$CONCERTO_INSTANCE"

  services = {
    front   = { port = 8080, provides = "site", uses = "orders" }
    api     = { port = 8081, provides = "orders", uses = "records" }
    store   = { port = 8082, provides = "records", uses = null }
    reports = { port = 8083, provides = "charts", uses = "records" }
  }

  types = {
    for name, service in local.services : name => {
      initial = "absent"
      params  = { port = { applied_by = ["start"], default = service.port } }
      transitions = {
        install = {
          from = "absent", to = "installed", behavior = "deploy", estimate = "0.1s"
          run  = <<-SH
            ${local.me}
            mkdir -p "$me/cgi-bin"
            cat >"$me/cgi-bin/index.cgi" <<'PAGE'
            #!/bin/sh
            printf 'Content-Type: text/plain\r\n\r\n%s on %s\n' "$CONCERTO_INSTANCE" "$CONCERTO_HOST"
            [ -z "$UPSTREAM" ] || busybox wget -q -O - "http://$UPSTREAM/"
            PAGE
            chmod +x "$me/cgi-bin/index.cgi"
          SH
        }
        start = {
          from = "installed", to = "running", behavior = "deploy", estimate = "0.2s", timeout = "30s", undo = "stop"
          run  = <<-SH
            ${local.me}
            export UPSTREAM=${service.uses == null ? "" : upper("$USE_${service.uses}_ADDRESS:$USE_${service.uses}_PORT")}
            busybox httpd -f -p "$CONCERTO_ADDRESS:$PARAM_PORT" -h "$me" >"$me/log" 2>&1 &
            echo $! >"$me/pid"
            until busybox wget -q -O /dev/null "http://$CONCERTO_ADDRESS:$PARAM_PORT/"; do sleep 0.1; done
          SH
        }
        stop = {
          from = "running", to = "installed", estimate = "0.1s", timeout = "30s"
          run  = <<-SH
            ${local.me}
            if [ -e "$me/pid" ] && kill "$(cat "$me/pid")"; then
              while busybox wget -q -O /dev/null "http://$CONCERTO_ADDRESS:$PARAM_PORT/"; do sleep 0.1; done
            fi
            rm -f "$me/pid"
          SH
        }
        remove = {
          from = "installed", to = "absent", estimate = "0.1s"
          run  = "${local.me}; rm -rf \"$me\""
        }
      }
      provides = { (service.provides) = { during = ["running"], data = ["port"] } }
      uses     = { for port in compact([service.uses]) : port => { during = ["start", "running", "stop"] } }
      claims   = { "tcp:{port}" = ["running"] }
    }
  }

  # What an instance of each type takes of its host, in GB.
  memory = { front = 1, api = 3, store = 4, reports = 2 }
}
