# With an empty group the whole cluster goes.
if [ -n "${GROUP:-}" ] && patroni_runs; then
	if [ "${CONCERTO_GOAL:-}" = running ]; then program make_way restart; else program make_way leave; fi
fi
stop_server
retire_unless_headed_for running
