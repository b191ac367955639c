# launch [OPTION...] starts the server read-only. It returns once the server is up, or with 1 if it has ended.
launch() {
	touch "$log" "$data/standby.signal" || return
	rm -f "$data/promote"
	env -i HOME="$HOME" PATH="$PATH" setsid sh -c 'log=$1; shift; exec "$@" >>"$log" 2>&1' sh "$log" \
		"$bin/postgres" -D "$data" --config-file="$config" "$@" </dev/null >/dev/null 2>&1 &
	launcher=$!
	until ready; do
		kill -0 "$launcher" 2>/dev/null || return 1
		sleep 0.05
	done
}

launch_failed() { fail "$(tail -n 15 "$log")" "The server ended before it was ready; see $log."; }

# A standby cannot replay a log that was written under higher limits than its own.
# This prints the options that raise its limits to those that it has last met in the log.
raised_limits() {
	control=$("$bin/pg_controldata" "$data")
	for limit in max_connections max_worker_processes max_wal_senders \
		max_prepared_xacts:max_prepared_transactions max_locks_per_xact:max_locks_per_transaction; do
		needed=$(printf '%s\n' "$control" | sed -n "s/^${limit%:*} setting: *//p")
		wanted=$("$bin/postgres" -C "${limit#*:}" --config-file="$config") || return
		[ "$wanted" -ge "$needed" ] || echo "--${limit#*:}=$needed"
	done
}

runs_with_raised_limits() { grep -qsF -- '"--max_' "$data/postmaster.opts"; }

launch_standby() {
	raised=$(raised_limits)
	until launch $raised; do
		tried=$raised raised=$(raised_limits)
		[ "$raised" != "$tried" ] || launch_failed
	done
}

# An immediate shutdown loses no commit: the next start replays the log.
shut_down() {
	for mode in fast immediate; do
		running || return 0
		if "$bin/pg_ctl" stop --silent --pgdata="$data" --mode=$mode --timeout="$PARAM_STOP_WAIT"; then
			while test "/proc/$pid/cwd" -ef "$data"; do sleep 0.02; done
		fi
	done
	! running || fail "The server in $home does not stop."
}
