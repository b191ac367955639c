# This runs before the server. Without arguments, no apply has decided how to start it: the machine has booted, or the server has crashed.

# A refused connection shows that a machine is up and its server is not. One that is silent may be serving.
all_peers_are_stopped() {
	for peer in $peers; do
		perl -MIO::Socket::IP -e 'exit(IO::Socket::IP->new(PeerAddr => shift, Timeout => 3) || !$!{ECONNREFUSED} ? 1 : 0)' "$peer" || return
	done
}

if [ $# = 0 ]; then
	has_data || fail "$data is empty, so only an apply may start this node."
	later_peers=$(grep -svxF "$(printf '%s\n' $peers "$PARAM_ADDRESS:$PARAM_PORT")" "$home/peers") || true
	peers="$peers $later_peers"
	look_at_data
	echo "This node starts by itself, and looks for its cluster."
	while :; do
		if find_cluster; then
			begin_to_join
			break
		elif left_last; then
			! all_peers_are_stopped || { set -- --wsrep-new-cluster && break; }
		elif [ $holds = replica ] && [ -s "$data/gvwstate.dat" ]; then
			# After a crash, Galera waits for all members of the last quorum, and then restores it.
			break
		fi
		sleep 1
	done
	set -- "$(cluster_address)" --wsrep-start-position="$history:$position" "$@"
fi
