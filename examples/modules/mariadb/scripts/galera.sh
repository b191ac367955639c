# Joining replaces a node's data with the cluster's, and bootstrapping declares a
# node's data to be the cluster's. Either is done only when nothing can be lost.

no_history=00000000-0000-0000-0000-000000000000

saved() { sed -n "s/^$1: *//p" "$data/grastate.dat"; }

status() { printf '%s\n' "$answer" | awk -v name="$1" '$1 == name { print $2 }'; }

# The SQL addresses of the peers, as ADDRESS:PORT.
peers=$(for peer in $PARAM_PEERS; do echo "${peer%,*}" | tr , :; done)
later_peers= answer=

# Leaves the status of a peer that has quorum in $answer.
find_cluster() {
	for peer in $peers; do
		answer=$(mariadb --no-defaults --protocol=tcp --host="${peer%:*}" --port="${peer##*:}" --user=cluster_status \
			--connect-timeout=3 --batch -e "SHOW STATUS LIKE 'wsrep%'; SHOW VARIABLES LIKE 'wsrep_node_address'" 2>/dev/null) || continue
		[ "$(status wsrep_cluster_status)" != Primary ] || [ "$(status wsrep_ready)" != ON ] || return 0
	done
	answer=
	return 1
}

# Prints the option that says where to look for the cluster. Peers that came later have this node's port, or else find it themselves.
cluster_address() {
	{
		for peer in $PARAM_PEERS; do echo "${peer%%,*}:${peer##*,}"; done
		for peer in $later_peers; do echo "${peer%:*}:$PARAM_CLUSTER_PORT"; done
		status wsrep_node_address
		echo "$PARAM_ADDRESS:$PARAM_CLUSTER_PORT"
	} | sort -u | paste -sd , | sed 's|^|--wsrep-cluster-address=gcomm://|'
}

# Sets history and position, and what the node holds: a replica, data of its own, or nothing.
look_at_data() {
	history=$no_history position=-1
	if [ -s "$data/grastate.dat" ]; then
		position=$(saved seqno)
		if [ "$position" != -1 ]; then
			history=$(saved uuid)
		elif [ ! -e "$home/joining" ]; then
			# After a crash only InnoDB knows the last transaction.
			install -o "$owner" -m 600 /dev/null "$home/recovery.log"
			mariadbd --defaults-file="$config" "$(cluster_address)" --wsrep-recover --log-error="$home/recovery.log" ||
				fail "$(tail -n 15 "$home/recovery.log")" "Recovery failed; see $home/recovery.log."
			recovered=$(sed -n 's/.*Recovered position: \([0-9a-f-]*:[0-9-]*\).*/\1/p' "$home/recovery.log")
			[ -n "$recovered" ] || fail "Recovery found no position; see $home/recovery.log."
			history=${recovered%:*} position=${recovered#*:}
		fi
	fi
	if [ "$history" != $no_history ]; then
		holds=replica
	elif has_data && [ ! -e "$home/joining" ]; then
		holds=own
	else
		holds=nothing # or an unfinished copy
	fi
}

left_last() { [ $holds = replica ] && [ "$(saved safe_to_bootstrap)" = 1 ]; }

begin_to_join() {
	if [ $holds = own ] || { [ $holds = replica ] && [ "$history" != "$(status wsrep_cluster_state_uuid)" ]; }; then
		fail "$data holds another database than the running cluster, and joining would erase it. Move it away, or stop that cluster."
	fi
	if [ "$position" -gt "$(status wsrep_last_committed)" ]; then
		fail "$data holds transactions that the running cluster lacks, and joining would erase them. Move it away, or stop that cluster."
	fi
	[ -e "$home/joining" ] || touch "$home/joining"
}

synced() { sql -e "SHOW STATUS LIKE 'wsrep_local_state_comment'" | grep -qE 'Synced|Donor'; }
