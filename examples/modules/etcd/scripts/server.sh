# On SIGTERM a leader first hands over. SIGKILL loses nothing, because a write is on disk before it is acknowledged.
stop_server() {
	running || return 0
	kill "$pid" 2>/dev/null || true
	kill_at=$(($(date +%s) + 30))
	# The command line goes a moment before the ports and the lock on the data do.
	while grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$pid/task/"*/status; do
		[ "$(date +%s)" -lt $kill_at ] || kill -s KILL "$pid" 2>/dev/null || true
		sleep 0.05
	done
}

set_aside() {
	kept=$1.removed-$(date -u +%Y%m%dT%H%M%S.%NZ)
	mv -T "$1" "$kept"
	echo "The former files are kept in $kept."
}
