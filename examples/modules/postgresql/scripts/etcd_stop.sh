if [ "${CONCERTO_GOAL:-}" = stopped ] && [ "$(echo $GROUP | wc -w)" = 2 ] && serves "$client_url"; then
	fail "etcd has two members and needs both, so the database would stop with this one. Name a third host in \`etcd\` first."
fi
stop_etcd
retire_unless_headed_for running
