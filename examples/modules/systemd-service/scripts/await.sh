deadline=$(($(date +%s) + PARAM_START_SECONDS))

seconds_left() {
	left=$((deadline - $(date +%s)))
	echo $((left > 0 ? left + 1 : 1))
}

# give_up MESSAGE [crashed]
give_up() {
	show_journal "${2:-}"
	if [ -s "$notes/ready" ]; then
		echo "ready last printed:"
		tail -n 3 "$notes/ready"
	fi >&2
	fail "$1"
}

# Prints "ours" or "other" for each process that listens on the replica's port.
listeners() {
	[ -n "$PARAM_PORT" ] || return 0
	for pid in $(ss -Hltnp "sport = :$PARAM_PORT" | grep -o 'pid=[0-9]*' | cut -c5-); do
		if grep -qsF "/$unit" "/proc/$pid/cgroup"; then echo ours; else echo other; fi
	done
}

# watch_unit comes before the command that await_ready follows.
watch_unit() {
	rm -f "$notes/ready"
	restarts=$(property NRestarts)
	contested=$(listeners | grep -m 1 other || true)
}

ready() {
	with_environment current /usr/bin/timeout -k 2 "$(seconds_left)" /bin/sh -euc "$PARAM_READY" >"$notes/ready.new" 2>&1 && status=0 || status=$?
	# A last try that the deadline cut off has nothing to say.
	[ $status = 124 ] && [ ! -s "$notes/ready.new" ] || mv "$notes/ready.new" "$notes/ready"
	[ $status = 0 ] && { [ -z "$contested" ] || listeners | grep -q ours; }
}

await_ready() {
	while :; do
		ready && answered=true || answered=false
		active && [ "$(property NRestarts)" = "$restarts" ] || give_up "$unit ended before it was ready." crashed
		! $answered || return 0
		[ "$(date +%s)" -lt $deadline ] ||
			give_up "$unit was not ready after $PARAM_START_SECONDS seconds.${contested:+ Another process listens on port $PARAM_PORT.}"
		sleep 0.2
	done
}
