line() { printf '%s\n' "$2" | sed -n "$1p"; }

# group_urls PORTS prints name=URL for each member of the group.
group_urls() {
	n=0
	for member in $GROUP; do
		n=$((n + 1))
		echo "$member=$(url "$(line $n "$GROUP_SCHEME")" "$(line $n "$GROUP_ADDRESS")" "$(line $n "$1")")"
	done
}
others=$(group_urls "$GROUP_CLIENT_PORT" | awk -F = -v self="$CONCERTO_INSTANCE" '$1 != self { print $2 }')

# Leaves a member that serves in $adviser, and its member list in $members. The read comes first, or the list could be stale.
ask_cluster() {
	while read -r adviser; do
		[ -n "$adviser" ] && serves "$adviser" && members=$(ctl "$adviser" member list) && return
	done <<-END
		$others
	END
	echo "No other member has a quorum." >&2
	return 1
}

# ids CONDITION prints the ids of the entries of $members that meet an awk condition.
ids() {
	printf '%s\n' "$members" | awk -F ', ' -v self="$CONCERTO_INSTANCE" -v own_url="$peer_url" -v leaver="${GROUP_LEAVER:-}" '
		{ name = $3; peer_url = $4; has_run = $5 != ""; learner = $6 == "true" }
		'"$1"' { print $1 }'
}

# expel CONDITION succeeds when the cluster has no such member any more.
expel() {
	ask_cluster || return
	for id in $(ids "$1"); do ctl "$adviser" member remove "$id" || return; done
}

# patiently PROBLEM COMMAND... repeats a command, since etcd refuses a change of membership for some seconds after the last.
patiently() {
	problem=$1 deadline=$(($(date +%s) + PARAM_PEER_WAIT))
	shift
	# An eviction does not run as root, so it may be unable to write to $home.
	complaints=$(mktemp)
	trap 'rm -f "$complaints"' EXIT
	until "$@" 2>"$complaints"; do
		[ "$(date +%s)" -lt $deadline ] || fail "$(grep -v '^{' "$complaints")" "$problem"
		sleep 0.3
	done
	rm "$complaints"
}
