# An acknowledged commit is on the primary and on SYNCHRONOUS standbys. So if no more servers than that are
# silent, one of those that answer has it. This script catches up with the most advanced of them, or refuses.

# Built aside, so that an interrupted attempt does not pass for a database.
create_database() {
	rm -rf "$home/creating"
	pg initdb --pgdata="$home/creating" --username=postgres --auth=reject --encoding=UTF8 \
		--locale="$PARAM_LOCALE" --data-checksums --no-instructions
	pg postgres --single -D "$home/creating" -c exit_on_error=on postgres >/dev/null <<-'END'
		CREATE ROLE replicator LOGIN REPLICATION IN ROLE pg_read_all_stats
		CREATE TABLE promotions (number serial PRIMARY KEY, position numeric, node text, at timestamptz DEFAULT now(), token text DEFAULT left(md5(gen_random_uuid()::text), 12))
		GRANT SELECT ON promotions TO replicator
		INSERT INTO promotions DEFAULT VALUES
	END
	mv -T "$home/creating" "$data"
}

# Prints a line for each peer: its name, its server, and its status or the word `silent`.
ask_peers() {
	for peer in $PARAM_PEERS; do
		echo "${peer%%=*} ${peer#*=} $(sql_at "${peer#*=}" "$status_query" 2>/dev/null || echo silent)" &
	done
	wait
}

peers_that_are() { printf '%s\n' "$answers" | awk -v state="$1" '$3 == state { print $1 }' | sort | xargs; }

enough_answer() {
	[ "$PARAM_SYNCHRONOUS" = 0 ] || [ "$founding" = yes ] || [ "$(echo "$silent" | wc -w)" -le "$PARAM_SYNCHRONOUS" ]
}

hear_peers() {
	start_clock
	while :; do
		answers=$(ask_peers)
		writable=$(peers_that_are primary) silent=$(peers_that_are silent) busy=$(peers_that_are busy)
		[ -z "$writable" ] || fail "$writable still runs as a primary, so $CONCERTO_INSTANCE is not promoted."
		if [ -z "$busy" ] && enough_answer; then return; fi
		if time_is_up; then
			[ -z "$busy" ] || fail "$CONCERTO_INSTANCE is not promoted, because these have not replayed their log yet: $busy."
			fail "$CONCERTO_INSTANCE is not promoted, because acknowledged rows may exist only on servers that do not answer: $silent."
		fi
		sleep 0.05
	done
}

find_most_advanced() {
	best=$CONCERTO_INSTANCE best_position=$own_position best_lineage=$own_lineage
	while read -r name server state position lineage; do
		[ "$state" = idle ] || continue
		if [ "$lineage" = "$best_lineage" ]; then
			[ "$position" -gt "$best_position" ] || continue
		elif descends "$best_lineage" "$lineage"; then
			continue
		elif ! descends "$lineage" "$best_lineage"; then
			fail "$best and $name hold histories that have parted, so $CONCERTO_INSTANCE is not promoted." \
				"Compare their tables \`promotions\`, and move the data of the wrong one away."
		fi
		best=$name best_server=$server best_position=$position best_lineage=$lineage
	done <<-END
		$answers
	END
}

founding=no
[ "${USE_HISTORY_CREATED:-yes}" = yes ] || founding=yes
if ! has_data; then
	[ $founding = yes ] || fail "$data is empty, but this database has held data. Let this node follow the primary first."
	create_database
fi
# Only a promotion by hand leaves the server writable here.
read_only || shut_down
running || launch_standby

# A failure leaves no writable server behind, even if the undo never comes.
trap step_down EXIT
come_to_rest
hear_peers
find_most_advanced
if [ "$best" != "$CONCERTO_INSTANCE" ]; then
	echo "$best is ahead of this server, which catches up with it first."
	can_stream "$best_server" "$best_lineage" && catch_up "$best_server" "$best_position" "$best_lineage" ||
		fail "$CONCERTO_INSTANCE cannot catch up with $best. Make $best the primary, and let this node follow it first."
	come_to_rest
fi

# Raised limits would be forced on every standby. A server that takes no queries during its replay needs none.
if runs_with_raised_limits; then
	shut_down
	launch --hot_standby=off || spawn_failed
fi

write "$home/promoting" </dev/null
sync "$home"
pg pg_ctl promote --silent --pgdata="$data" --timeout="$PARAM_PEER_WAIT"
start_clock
until [ "$(sql --command='SELECT pg_is_in_recovery()' 2>/dev/null)" = f ]; do
	! time_is_up || fail "The server does not become writable; see $log."
	sleep 0.02
done
sql --set=position="$own_position" --set=node="$CONCERTO_INSTANCE" <<'END'
SET synchronous_commit = local;
INSERT INTO promotions (position, node) VALUES (:position, :'node');
END
rm "$home/promoting"
grant
rm -f "$home/upstream"
trap - EXIT
