# An empty group means that the whole cluster goes, or has evicted this member already. Silent peers never mean that.
if [ -n "$GROUP" ]; then
	[ -n "$others" ] || fail "This change would start the cluster's only member again without its data. Add members first."
	# A leader that is removed leaves the others to wait for an election.
	if running && leads && ask_cluster; then
		successor=$(printf '%s\n' "$members" | awk -F ', ' -v url="$adviser" '$5 == url { print $1 }')
		ctl "$client_url" move-leader "$successor" || true
	fi
	# The server runs until then, because the removal may need its vote.
	patiently "The cluster does not let $CONCERTO_INSTANCE go." expel 'name == self || peer_url == own_url'
fi
retire
stop_server
rm -f "$home/key.pem" "$home/given-key.pem" "$home/password"
[ ! -d "$home" ] || set_aside "$home"
