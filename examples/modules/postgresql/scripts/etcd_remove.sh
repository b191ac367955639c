leave() { ask $others && expel 'name == self || peer_url == own_url'; }

# An empty group means that the whole cluster goes. The member runs until it has left, because that may need its vote.
if [ -n "$GROUP" ] && [ -e "$home/identity.pem" ]; then
	[ -n "$others" ] || fail "This would leave Patroni without its etcd. Add another member first."
	patiently "The other members of etcd do not let $CONCERTO_INSTANCE go." leave
fi
retire
stop_etcd
rm -rf "$home"
