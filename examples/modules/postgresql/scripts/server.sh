# launch [OPTION...] starts the server, and returns once it takes connections.
launch() {
	as_owner touch "$log"
	as_owner env -i HOME="$HOME" PATH="$PATH" setsid sh -c 'log=$1; shift; exec "$@" >>"$log" 2>&1' sh "$log" \
		"$bin/postgres" -D "$data" --config-file="$config" "$@" </dev/null >/dev/null 2>&1 &
	launcher=$!
	until ready; do
		kill -0 "$launcher" 2>/dev/null || fail "$(tail -n 15 "$log")" "The server ended before it was ready; see $log."
		sleep 0.05
	done
}

# PostgreSQL does not replay a log that was written under higher limits than its own.
# So a limit that has been lowered keeps its old value for now, and the file `raised` says so.
launch_read_only() {
	as_owner touch "$data/standby.signal"
	rm -f "$data/promote" "$home/raised"
	control=$(as_owner "$bin/pg_controldata" "$data")
	set --
	for limit in max_connections max_worker_processes max_wal_senders \
		max_prepared_xacts:max_prepared_transactions max_locks_per_xact:max_locks_per_transaction; do
		needed=$(printf '%s\n' "$control" | sed -n "s/^${limit%:*} setting: *//p")
		wanted=$(as_owner "$bin/postgres" -C "${limit#*:}" --config-file="$config")
		[ "$wanted" -ge "$needed" ] || set -- "$@" "--${limit#*:}=$needed"
	done
	[ $# = 0 ] || as_owner touch "$home/raised"
	launch "$@"
}

# An immediate shutdown loses no commit: the next start replays the log.
shut_down() {
	for mode in fast immediate; do
		running || return 0
		if as_owner "$bin/pg_ctl" stop --silent --pgdata="$data" --mode=$mode --timeout="$PARAM_STOP_WAIT"; then
			while as_owner test "/proc/$pid/cwd" -ef "$data"; do sleep 0.02; done
		fi
	done
	! running || fail "The server in $home does not stop."
}
