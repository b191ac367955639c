running || exit 0

# The shell of a command without exec ends at once, while its children still finish their work.
group_runs() { cat /proc/[0-9]*/stat 2>/dev/null | awk -v group="$pid" '{ sub(/.*\) /, "") } $3 == group && $1 != "Z" { found = 1 } END { exit !found }'; }

kill -s TERM -- "-$pid"
deadline=$(($(date +%s) + PARAM_STOP_SECONDS))
while group_runs; do
	[ "$(date +%s)" -le $deadline ] || kill -s KILL -- "-$pid" || true
	sleep 0.05
done
