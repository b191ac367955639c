# etcd listens only on IP addresses.
ip=$(getent ahosts "$CONCERTO_ADDRESS" | awk '{ print $1; exit }')
[ -n "$ip" ] || fail "This host cannot resolve its own address, $CONCERTO_ADDRESS."

# launch STATE MEMBERS starts the server. One that has data ignores both.
launch() {
	set -- etcd --name="$CONCERTO_INSTANCE" --data-dir="$data" --logger=zap --pre-vote \
		--initial-cluster-state="$1" --initial-cluster="$2" --initial-cluster-token="$CONCERTO_ASSEMBLY/$PARAM_CLUSTER_NAME" \
		--listen-peer-urls="$(url "$ip" "$PARAM_PEER_PORT")" --initial-advertise-peer-urls="$peer_url" \
		--listen-client-urls="$(url "$ip" "$PARAM_CLIENT_PORT")" --advertise-client-urls="$client_url"
	while IFS= read -r flag; do
		[ -z "$flag" ] || set -- "$@" "$flag"
	done <<-END
		$PARAM_FLAGS
	END
	(umask 022 && mkdir -p "$home" && touch "$home/pid")
	install -d -m 700 "$data"
	if [ "$(id -u)" = 0 ]; then
		chown "$PARAM_OS_USER" "$data"
		set -- setpriv --reuid="$PARAM_OS_USER" --regid="$(id -g "$PARAM_OS_USER")" --init-groups "$@"
	fi
	touch "$log"
	first_line=$(($(wc -l <"$log") + 1))
	env -i HOME="$HOME" PATH="$PATH" setsid "$@" </dev/null >>"$log" 2>&1 &
	server=$!
	echo "$server" >"$home/pid"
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

# etcd refuses the promotion until the learner has caught up.
votes() {
	if ask_cluster; then
		for id in $(ids 'peer_url == own_url && learner'); do ctl "$adviser" member promote "$id" || return; done
	fi
}

# A founder that comes late joins the others, whose list may have changed since.
founded() { [ -n "$others" ] && serves "$(printf '%s\n' "$others" | paste -sd ,)" 2>/dev/null; }

ended() { ! kill -0 "$server" 2>/dev/null; }
settled() { ended || { votes && serves "$client_url"; }; }

stop_server
if [ -d "$data/member/wal" ]; then
	if ask_cluster 2>/dev/null && [ -z "$(ids 'peer_url == own_url')" ]; then
		echo "The cluster has removed this member, so it joins anew."
		set_aside "$data"
		join_cluster
	else
		launch existing "$CONCERTO_INSTANCE=$peer_url"
	fi
elif [ "$GROUP_FOUNDING" = true ] && ! founded; then
	launch new "$(group_urls "$GROUP_PEER_PORT" | paste -sd ,)"
else
	join_cluster
fi

patiently "The server runs, but has no quorum or has not caught up; see $log." settled
if ended; then
	# After a bad flag, etcd prints its whole usage.
	fail "$(tail -n "+$first_line" "$log" | sed '/^Usage:/,$d' | tail -n 5)" "The server ended before it was ready; see $log."
fi
