# launch STATE MEMBERS starts the server. One that has data ignores both.
launch() {
	flags=$(print_flags "$home")
	write_launcher <<-END
		[ \$# -gt 0 ] || [ -d data/member/wal ] || { echo "This member has no data, so only an apply may start it."; exit 1; }
		echo \$\$ >pid
		exec etcd$(quote --name="$CONCERTO_INSTANCE" --data-dir="$data" --logger=zap --pre-vote \
			--listen-peer-urls="$(url "$PARAM_SCHEME" "$ip" "$PARAM_PEER_PORT")" --initial-advertise-peer-urls="$peer_url" \
			--listen-client-urls="$(url "$PARAM_SCHEME" "$ip" "$PARAM_CLIENT_PORT")" --advertise-client-urls="$client_url")$flags "\$@"
	END
	spawn --initial-cluster-state="$1" --initial-cluster="$2" --initial-cluster-token="$token"
}

# A learner has no vote, so a newcomer that never starts costs the cluster nothing.
enrol() {
	# An entry that has run before stands for data that is gone, and for votes that this server would not remember.
	expel '(name == self || peer_url == own_url) && (has_run || peer_url != own_url)' && ask_cluster || return
	[ -n "$(ids 'peer_url == own_url')" ] ||
		{ ctl "$adviser" member add "$CONCERTO_INSTANCE" --learner --peer-urls="$peer_url" >/dev/null && ask_cluster; }
}

join_cluster() {
	patiently "The cluster does not admit $CONCERTO_INSTANCE. It takes a newcomer only while all its members are up." enrol
	launch existing "$(printf '%s\n' "$members" | awk -F ', ' -v self="$CONCERTO_INSTANCE" -v own_url="$peer_url" '
		{ print ($4 == own_url ? self : $3 == "" ? $1 : $3) "=" $4 }' | paste -sd ,)"
}

found_cluster() {
	founders=$(group_urls "$GROUP_PEER_PORT" | paste -sd ,)
	if [ -e "$home/restore.db" ]; then
		rm -rf "$home/restoring"
		snapshot_tool restore "$home/restore.db" --data-dir="$home/restoring" --name="$CONCERTO_INSTANCE" \
			--initial-cluster="$founders" --initial-cluster-token="$token" --initial-advertise-peer-urls="$peer_url"
		[ -z "$become" ] || chown -hR "$uid:$gid" "$home/restoring"
		[ ! -e "$data" ] || set_aside "$data"
		mv -T "$home/restoring" "$data"
	fi
	launch new "$founders"
}

# A founder that comes late joins the others, whose list may have changed since.
founded() { for other in $others; do ! serves "$other" 2>/dev/null || return 0; done && false; }

# The cluster learns of a new address or scheme. It refuses a learner's promotion until that has caught up.
take_seat() {
	ask_cluster || return 0
	for id in $(ids 'name == self && peer_url != own_url'); do ctl "$adviser" member update "$id" --peer-urls="$peer_url" || return; done
	for id in $(ids 'peer_url == own_url && learner'); do ctl "$adviser" member promote "$id" || return; done
}

settled() { ended || { take_seat && serves "$client_url" && take_seat; }; }

token=$CONCERTO_ASSEMBLY/$PARAM_CLUSTER_NAME
vet_password
find_ip
expect_account
stop_server
(umask 022 && mkdir -p "$home" && touch "$home/pid" "$log")
[ -z "$become" ] || chown -h "$uid" "$home" "$home/pid" "$log"
take_ports "$ip" "$PARAM_CLIENT_PORT" "$PARAM_PEER_PORT"

if [ -d "$data/member/wal" ]; then
	if ask_cluster 2>/dev/null && [ -z "$(ids 'name == self || peer_url == own_url')" ]; then
		echo "The cluster has removed this member, so it joins anew."
		set_aside "$data"
		join_cluster
	else
		launch existing "$CONCERTO_INSTANCE=$peer_url"
	fi
elif [ "$GROUP_FOUNDING" = true ] && ! founded; then
	found_cluster
else
	join_cluster
fi

others=$(printf '%s\n' $others "$client_url")
patiently "The server runs, but has no quorum or has not caught up; see $log." settled
! ended || spawn_failed
rm -f "$home/restore.db"
secure
