unset $(env | sed -n 's/^\(ETCDCTL_[A-Z0-9_]*\)=.*/\1/p') ETCDCTL_API

url() { case $1 in *:*) echo "https://[$1]:$2" ;; *) echo "https://$1:$2" ;; esac }
line() { printf '%s\n' "$2" | sed -n "$1p"; }

# group_urls PORTS prints name=URL for each member of the group.
group_urls() {
	n=0
	for member in $GROUP; do
		n=$((n + 1)) own=$(line $n "$GROUP_OWN_ADDRESS")
		echo "$member=$(url "${own:-$(line $n "$GROUP_ADDRESS")}" "$(line $n "$1")")"
	done
}

address=${PARAM_OWN_ADDRESS:-$PARAM_HOST_ADDRESS}
client_url=$(url "$address" "$PARAM_CLIENT_PORT") peer_url=$(url "$address" "$PARAM_PEER_PORT")
others=$(group_urls "$GROUP_CLIENT_PORT" | awk -F = -v self="$CONCERTO_INSTANCE" '$1 != self { print $2 }')

# ctl ENDPOINT ARGUMENT...
ctl() { etcdctl --cacert="$home/authority.pem" --cert="$home/identity.pem" --key="$home/identity.key" --command-timeout=3s --endpoints "$@"; }

# A read succeeds only on a voter that reaches a quorum and has caught up with it.
serves() { ctl "$1" get health >/dev/null 2>&1; }

# ask ENDPOINT... leaves one that serves in $adviser, and its member list in $members.
ask() {
	for adviser; do serves "$adviser" && members=$(ctl "$adviser" member list) && return; done
	return 1
}

# ids CONDITION prints the ids of the entries of $members that meet an awk condition.
ids() {
	printf '%s\n' "$members" | awk -F ', ' -v self="$CONCERTO_INSTANCE" -v own_url="$peer_url" -v wanted=" $(echo $GROUP $PARAM_MEMBERS) " '
		{ name = $3; peer_url = $4; learner = $6 == "true"; gone = name != "" && !index(wanted, " " name " ") }
		'"$1"' { print $1 }'
}

expel() { for id in $(ids "$1"); do ctl "$adviser" member remove "$id" || return; done; }

# patiently PROBLEM COMMAND... repeats a command, since etcd refuses a change of membership for some seconds after the last.
patiently() {
	problem=$1 deadline=$(($(date +%s) + PARAM_PEER_WAIT))
	shift
	until complaint=$("$@" 2>&1); do
		[ "$(date +%s)" -lt $deadline ] || fail "$(printf '%s\n' "$complaint" | grep -v '^{')" "$problem"
		sleep 0.3
	done
}

stop_etcd() {
	halt
	end_process "$home" "$home/pid" TERM 30 || end_process "$home" "$home/pid" KILL 10
}
