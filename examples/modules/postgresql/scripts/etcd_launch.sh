# launch FLAG... starts the member. It gets these flags once, so a member that boots by itself never founds a cluster.
launch() {
	ip=$(getent ahosts "$address" | awk '{ print $1; exit }')
	take_ports "${ip:?This host cannot resolve its own address.}" "$PARAM_CLIENT_PORT" "$PARAM_PEER_PORT"
	write_launcher <<-END
		[ \$# -gt 0 ] || [ -d data/member/wal ] || { echo "This member has no data, so only an apply may start it."; exit 1; }
		echo \$\$ >pid
		exec etcd$(quote --name="$CONCERTO_INSTANCE" --data-dir="$data" --logger=zap --log-level=warn --pre-vote --auto-compaction-retention=1h \
			--listen-client-urls="$(url "$ip" "$PARAM_CLIENT_PORT")" --advertise-client-urls="$client_url" \
			--listen-peer-urls="$(url "$ip" "$PARAM_PEER_PORT")" --initial-advertise-peer-urls="$peer_url" \
			--cert-file=identity.pem --key-file=identity.key --trusted-ca-file=authority.pem --client-cert-auth \
			--peer-cert-file=identity.pem --peer-key-file=identity.key --peer-trusted-ca-file=authority.pem --peer-client-cert-auth \
			--experimental-peer-skip-client-san-verification) "\$@"
	END
	spawn "$@"
	patiently "etcd has no quorum. Its machines must reach each other on the port $PARAM_PEER_PORT; see $log." settled
	! ended || spawn_failed
}

# The cluster learns of a new address, and gives a newcomer its vote once that has caught up.
settled() {
	! ended || return 0
	ask "$client_url" $others || return
	for id in $(ids 'name == self && peer_url != own_url'); do ctl "$adviser" member update "$id" --peer-urls="$peer_url" || return; done
	for id in $(ids 'peer_url == own_url && learner'); do ctl "$adviser" member promote "$id" || return; done
	serves "$client_url"
}
