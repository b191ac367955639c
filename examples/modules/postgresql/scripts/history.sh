# Each promotion adds a row with a random token to the table `promotions`, ahead of all that the new primary
# acknowledges. A server's tokens are its lineage. Timelines cannot serve for this, because two servers
# that are promoted without hearing of each other choose the same number.

# A server is `busy` until it has replayed all the log that it has, since its position says too little before that.
status_query="SELECT
	CASE WHEN NOT pg_is_in_recovery() THEN 'primary'
		WHEN EXISTS (SELECT FROM pg_stat_activity WHERE backend_type = 'startup'
			AND wait_event IN ('RecoveryWalStream', 'RecoveryRetrieveRetryInterval')) THEN 'idle'
		ELSE 'busy' END
	|| ' ' || (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0')
	|| ' ' || (SELECT string_agg(token, '.' ORDER BY number) FROM promotions)"

# Sets own_state, own_position and own_lineage.
look_at_self() {
	own=$(sql --command="$status_query") || fail "The server in $home does not answer; see $log."
	read -r own_state own_position own_lineage <<-END
		$own
	END
}

# descends LINEAGE ANCESTOR also holds if the two are equal.
descends() { case $1. in "$2".*) ;; *) return 1 ;; esac }

# keep_replaying MESSAGE is one round of a wait for the replay. It fails if the replay has stood still for too long.
keep_replaying() {
	if [ "$own_position" != "$seen" ]; then
		seen=$own_position
		start_clock
	elif time_is_up; then
		fail "$(tail -n 5 "$log")" "$1; see $log."
	elif replay_paused; then
		# It has met higher limits than its own, which a new start adopts.
		shut_down
		launch_standby
	fi
	sleep 0.05
}

# Stops streaming and replays what has arrived, so that this server's position is final.
come_to_rest() {
	stream_from ""
	seen=
	until [ "$(sql --command='SELECT count(*) FROM pg_stat_wal_receiver')" = 0 ] && look_at_self && [ "$own_state" = idle ]; do
		look_at_self
		keep_replaying "The server does not finish replaying its log"
	done
}

# can_stream SERVER LINEAGE holds if all that this server has replayed is part of the other's history.
can_stream() {
	descends "$2" "$own_lineage" || return 1
	[ "$2" != "$own_lineage" ] || return 0
	# A promotion that was cut short has left no token to go by.
	[ ! -e "$home/promoting" ] || return 1
	fork=$(sql_at "$1" "SELECT position FROM promotions
		WHERE number > (SELECT number FROM promotions WHERE token = '${own_lineage##*.}') ORDER BY number LIMIT 1") ||
		fail "The server at $1 has stopped answering."
	[ "$own_position" -le "$fork" ]
}

# catch_up SERVER POSITION LINEAGE returns 1 if the other server no longer has the log that this one needs.
catch_up() {
	logged=$(wc -c <"$log")
	stream_from "$1" || fail "The server in $home cannot be pointed at $1."
	seen=
	until look_at_self && [ "$own_position" -ge "$2" ] && descends "$own_lineage" "$3"; do
		! tail -c "+$((logged + 1))" "$log" | grep -q 'has already been removed' || return 1
		keep_replaying "The server does not catch up with $1"
	done
}
