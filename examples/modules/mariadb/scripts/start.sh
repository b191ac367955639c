may_bootstrap() {
	case $holds in
	own) true ;;
	replica) left_last ;;
	nothing) may_create && ! has_data ;;
	esac
}

launch() {
	spawn "$(cluster_address)" --wsrep-start-position="$history:$position" "$@"
	await synced
	rm -f "$home/starting" "$home/joining"
	grant
}

prepare "$PARAM_BOOT" "$PARAM_PORT" "$PARAM_CLUSTER_PORT" <<END
$(print_galera "gmcast.listen_addr=tcp://$PARAM_ADDRESS:$PARAM_CLUSTER_PORT;ist.recv_addr=$PARAM_ADDRESS:$((PARAM_CLUSTER_PORT + 1));ist.recv_bind=$PARAM_ADDRESS$PARAM_GALERA_OPTIONS")
wsrep_cluster_name = $PARAM_CLUSTER_NAME
wsrep_node_name = $CONCERTO_INSTANCE
wsrep_node_address = $PARAM_ADDRESS:$PARAM_CLUSTER_PORT
wsrep_sst_receive_address = $PARAM_ADDRESS:$((PARAM_CLUSTER_PORT + 2))
END
# A new list of peers runs no action here, so Galera reports those that come later.
rm -f "$home/peers"
write "$home/note_peers" <<'END'
echo "$*" | sed -n 's/.*--members //p' | tr , '\n' | grep -o '[0-9.]*:[0-9]*$' | cat - ../peers 2>/dev/null | sort -u >../peers.new
mv ../peers.new ../peers
END

look_at_data
deadline=$(($(date +%s) + PARAM_PEER_WAIT))
until find_cluster; do
	if may_bootstrap; then
		echo "No peer runs, and this node has the latest data: bootstrapping."
		has_data || create_database
		rm -f "$home/joining"
		launch --wsrep-new-cluster
		exit
	fi
	if [ "$(date +%s)" -ge $deadline ]; then
		[ $holds = replica ] || fail "No peer has quorum, and an empty node never bootstraps. Bring back a node that has the data."
		fail "No peer has quorum, and this node was not the last to stop. Its last transaction is $position." \
			"If all nodes are down, set safe_to_bootstrap to 1 on the one with the highest, then apply again. Here: $data/grastate.dat"
	fi
	sleep 0.5
done
begin_to_join
launch
