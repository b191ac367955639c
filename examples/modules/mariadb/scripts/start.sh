# Joining replaces a node's data with the cluster's, and bootstrapping declares a
# node's data to be the cluster's. This script does either only when nothing can be lost.

no_history=00000000-0000-0000-0000-000000000000

saved() { sed -n "s/^$1: *//p" "$data/grastate.dat"; }

status() { printf '%s\n' "$answer" | awk -v name="$1" '$1 == name { print $2 }'; }

# Leaves the status of a peer that has quorum in $answer.
find_cluster() {
	for peer in $PARAM_PEERS; do
		ports=${peer#*,}
		answer=$(mariadb --no-defaults --protocol=tcp --host="${peer%%,*}" --port="${ports%,*}" --user=cluster_status \
			--connect-timeout=3 --batch -e "SHOW STATUS LIKE 'wsrep%'" 2>/dev/null) || continue
		[ "$(status wsrep_cluster_status)" != Primary ] || [ "$(status wsrep_ready)" != ON ] || return 0
	done
	return 1
}

may_bootstrap() {
	case $holds in
	own) true ;;
	replica) [ "$(saved safe_to_bootstrap)" = 1 ] ;;
	nothing) may_create && ! has_data ;;
	esac
}

synced() { sql -e "SHOW STATUS LIKE 'wsrep_local_state_comment'" | grep -qE 'Synced|Donor'; }

! running || fail "A server already runs in $home."

members=$PARAM_ADDRESS:$PARAM_CLUSTER_PORT
for peer in $PARAM_PEERS; do members=$members,${peer%%,*}:${peer##*,}; done
write_config
cat >>"$config" <<END
binlog_format = ROW
innodb_autoinc_lock_mode = 2
wsrep_on = ON
wsrep_provider = "$PARAM_GALERA_LIBRARY"
wsrep_cluster_name = $PARAM_CLUSTER_NAME
wsrep_cluster_address = gcomm://$members
wsrep_node_name = $CONCERTO_INSTANCE
wsrep_node_address = $PARAM_ADDRESS:$PARAM_CLUSTER_PORT
wsrep_sst_receive_address = $PARAM_ADDRESS:$((PARAM_CLUSTER_PORT + 2))
wsrep_provider_options = "gmcast.listen_addr=tcp://$PARAM_ADDRESS:$PARAM_CLUSTER_PORT;ist.recv_addr=$PARAM_ADDRESS:$((PARAM_CLUSTER_PORT + 1));ist.recv_bind=$PARAM_ADDRESS$PARAM_GALERA_OPTIONS"
END

set --
history=$no_history position=-1
if [ -s "$data/grastate.dat" ]; then
	position=$(saved seqno)
	if [ "$position" != -1 ]; then
		history=$(saved uuid)
	elif [ ! -e "$home/joining" ]; then
		# After a crash only InnoDB knows the last transaction.
		install -o "$owner" -m 600 /dev/null "$home/recovery.log"
		mariadbd --defaults-file="$config" --wsrep-recover --log-error="$home/recovery.log" ||
			fail "$(tail -n 15 "$home/recovery.log")" "Recovery failed; see $home/recovery.log."
		recovered=$(sed -n 's/.*Recovered position: \([0-9a-f-]*:[0-9-]*\).*/\1/p' "$home/recovery.log")
		[ -n "$recovered" ] || fail "Recovery found no position; see $home/recovery.log."
		history=${recovered%:*} position=${recovered#*:}
		set -- --wsrep-start-position="$recovered"
	fi
fi

if [ "$history" != $no_history ]; then
	holds=replica
elif has_data && [ ! -e "$home/joining" ]; then
	holds=own
else
	holds=nothing # or an unfinished copy
fi

deadline=$(($(date +%s) + PARAM_PEER_WAIT))
until find_cluster; do
	if may_bootstrap; then
		echo "No peer runs, and this node has the latest data: bootstrapping."
		has_data || create_database
		rm -f "$home/joining"
		launch synced --wsrep-new-cluster "$@"
		grant
		exit
	fi
	if [ "$(date +%s)" -ge $deadline ]; then
		[ $holds = replica ] || fail "No peer has quorum, and an empty node never bootstraps. Bring back a node that has the data."
		fail "No peer has quorum, and this node was not the last to stop. Its last transaction is $position." \
			"If all nodes are down, set safe_to_bootstrap to 1 on the one with the highest, then apply again. Here: $data/grastate.dat"
	fi
	sleep 0.5
done

if [ $holds = own ] || { [ $holds = replica ] && [ "$history" != "$(status wsrep_cluster_state_uuid)" ]; }; then
	fail "$data holds another database than the running cluster, and joining would erase it. Move it away, or stop that cluster."
fi
if [ "$position" -gt "$(status wsrep_last_committed)" ]; then
	fail "$data holds transactions that the running cluster lacks, and joining would erase them. Move it away, or stop that cluster."
fi
touch "$home/joining"
launch synced "$@"
rm "$home/joining"
grant
