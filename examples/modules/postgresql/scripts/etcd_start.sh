# An entry that has run before stands for data that is gone, and for votes that this member would not remember.
enrol() {
	ask $others && expel 'gone || name == self || name == "" && learner' &&
		ctl "$adviser" member add "$CONCERTO_INSTANCE" --learner --peer-urls="$peer_url"
}

need etcd-server etcd-client openssl
make_home
stop_etcd
make_identity "$address"
if [ -d "$data/member/wal" ]; then
	launch
elif [ "$GROUP_FOUNDING" = true ] && ! ask $others; then
	launch --initial-cluster-state=new --initial-cluster="$(group_urls "$GROUP_PEER_PORT" | paste -sd ,)"
else
	patiently "The other members of etcd do not admit $CONCERTO_INSTANCE. They take a newcomer only while all of them are up." enrol
	patiently "The other members of etcd have no quorum." ask $others
	ask $others
	launch --initial-cluster-state=existing --initial-cluster="$(printf '%s\n' "$members" |
		awk -F ', ' -v self="$CONCERTO_INSTANCE" -v own_url="$peer_url" '{ print ($4 == own_url ? self : $3 == "" ? $1 : $3) "=" $4 }' | paste -sd ,)"
fi
keep_key
