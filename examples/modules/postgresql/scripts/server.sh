# The launcher keeps the options of the latest start, and what `boot` has to know of the other nodes.
write_boot() {
	{
		(PARAM_DIRECTORY=${home%/*} && remember CONCERTO_INSTANCE PARAM_DIRECTORY PARAM_BIN_DIRECTORY PARAM_OS_USER PARAM_PEERS PARAM_SYNCHRONOUS)
		cat "$PARAM_BOOT"
		echo 'exec "$bin/postgres" -D "$data" --config-file="$config" $(cat "$home/options")'
	} | write_launcher
}

# launch [OPTION...] starts the server read-only. It returns once the server is up, or with 1 if it has ended.
launch() {
	halt
	rm -f "$data/promote"
	take_ports "$PARAM_ADDRESS" "$PARAM_PORT"
	write "$data/standby.signal" </dev/null && echo "$@" | write "$home/options" && write_boot && spawn || fail "The server in $home cannot be started."
	until ready && [ "$pid" = "$server" ]; do
		! ended || return 1
		sleep 0.05
	done
}

# A standby cannot replay a log that was written under higher limits than its own.
# This prints the options that raise its limits to those that it has last met in the log.
raised_limits() {
	control=$(pg pg_controldata "$data")
	for limit in max_connections max_worker_processes max_wal_senders \
		max_prepared_xacts:max_prepared_transactions max_locks_per_xact:max_locks_per_transaction; do
		needed=$(printf '%s\n' "$control" | sed -n "s/^${limit%:*} setting: *//p")
		wanted=$(pg postgres -C "${limit#*:}" --config-file="$config") || return
		[ "$wanted" -ge "$needed" ] || echo "--${limit#*:}=$needed"
	done
}

runs_with_raised_limits() { grep -qsF -- '"--max_' "$data/postmaster.opts"; }

launch_standby() {
	raised=$(raised_limits)
	until launch $raised; do
		tried=$raised raised=$(raised_limits)
		[ "$raised" != "$tried" ] || spawn_failed
	done
}

# An immediate shutdown loses no commit: the next start replays the log.
shut_down() {
	halt --no-block
	for mode in fast immediate; do
		running || break
		if pg pg_ctl stop --silent --pgdata="$data" --mode=$mode --timeout="$PARAM_STOP_WAIT"; then
			while test "/proc/$pid/cwd" -ef "$data"; do sleep 0.02; done
		fi
	done
	! running || fail "The server in $home does not stop."
	halt
}
