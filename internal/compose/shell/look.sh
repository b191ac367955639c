# How Compose is called, and what it says of a service's containers.
environment=$PARAM_ENVIRONMENT project=$PARAM_PROJECT service=$PARAM_SERVICE

# A release knows only the services of its day, and must not take later ones for orphans.
compose() {
	eval "env $environment" 'COMPOSE_REMOVE_ORPHANS=0 COMPOSE_IGNORE_ORPHANS=1 /bin/sh -c "$PARAM_COMMAND \"\$@\"" compose "$@"' 9>&-
}

# by_name finds containers by their labels, and needs no file.
by_name() { compose -p "$project" "$@"; }

# containers FORMAT [SERVICE] prints a line for each, but not for those of `compose run`.
containers() {
	listed=$(by_name ps -a --format "{{.Label \"com.docker.compose.oneoff\"}}|$1" ${2:+"$2"}) || return
	printf '%s\n' "$listed" | sed -n 's/^False|//p'
}

# look sets $states, and $verdict to the worst of them. A container is young for five seconds, so one that keeps crashing is never well.
look() {
	states=$(containers '{{.State}}|{{.Health}}|{{.ExitCode}}|{{.Status}}|{{.Name}}' "$service") || return
	verdict=$(printf '%s\n' "$states" | awk -F'|' -v wanted="$PARAM_SCALE" '
		!NF { next }
		{ found++ }
		$1 == "stopping" { is["young"]; next }
		$1 != "running" { is[$1 ~ /^(exited|stopped)$/ && $3 == 0 ? "finished" : "down"]; next }
		$2 == "healthy" { is["well"]; next }
		{ is[$2 == "unhealthy" ? $2 : $4 ~ /^Up (Less than|[0-4] second)/ ? "young" : $2 == "starting" ? $2 : "well"] }
		END {
			if (found < wanted) is["missing"]
			split("missing down unhealthy young starting well finished", order, " ")
			if (!found && !wanted) print "none"
			else if ("finished" in is && "well" in is) print "down"
			else for (i = 1; i <= 7; i++) if (order[i] in is) { print order[i]; exit }
		}')
}

describe() {
	[ "$verdict" != missing ] || echo "$service lacks a container."
	printf '%s\n' "$states" | awk -F'|' 'NF { print $5 " is " $1 ($2 ? ", " $2 : "") ": " $4 }'
}
