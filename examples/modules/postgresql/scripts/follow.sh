primary=$USE_UPSTREAM_ADDRESS:$USE_UPSTREAM_PORT

# Sets state, position and lineage.
look_at_primary() {
	start_clock
	until answer=$(sql_at "$primary" "$status_query" 2>&1) && [ "${answer%% *}" = primary ]; do
		! time_is_up || fail "$answer" "$USE_UPSTREAM does not answer as a primary at $primary."
		sleep 0.2
	done
	read -r state position lineage <<-END
		$answer
	END
}

# The copy is made aside, and the data that it replaces is kept.
copy() {
	rm -rf "$home/copying"
	pg pg_basebackup --no-password --dbname="$(conninfo "$primary")" --pgdata="$home/copying" --checkpoint=fast
	shut_down
	if [ -e "$data" ]; then
		kept=$data.replaced-$(date -u +%Y%m%dT%H%M%SZ)
		mv -T "$data" "$kept"
		echo "The former data is kept in $kept."
	fi
	mv -T "$home/copying" "$data"
	rm -f "$home/promoting"
	launch_standby
	come_to_rest
	catch_up "$primary" "$position" "$lineage" || fail "$USE_UPSTREAM dropped its log during the copy. Raise wal_keep_size."
}

look_at_primary
if has_data; then
	running || launch_standby
	read_only || fail "The server in $home was promoted by hand, and may hold writes that $USE_UPSTREAM lacks."
	come_to_rest
	if [ "${own_lineage%%.*}" != "${lineage%%.*}" ]; then
		fail "$data holds another database than $USE_UPSTREAM. Move it away to have this node copy that one."
	elif [ "$own_lineage" != "$lineage" ] && descends "$own_lineage" "$lineage"; then
		fail "$data holds a later history than $USE_UPSTREAM. Make this node the primary, or move its data away."
	elif ! can_stream "$primary" "$lineage"; then
		echo "This server went on past the point where $USE_UPSTREAM took over, so it needs a fresh copy."
		copy
	elif ! catch_up "$primary" "$position" "$lineage"; then
		echo "$USE_UPSTREAM no longer has the log that this server needs, so it needs a fresh copy."
		copy
	fi
else
	copy
fi
rm -f "$home/promoting"
# The primary may have lowered its limits in the log that was just replayed. A server that joins is not in service yet.
if [ "$CONCERTO_TRANSITION" = join ] && runs_with_raised_limits && [ -z "$(raised_limits)" ]; then
	shut_down
	launch_standby
fi
echo "$primary" | write "$home/upstream"
