# On SIGTERM a leader first hands over. SIGKILL loses nothing, because a write is on disk before it is acknowledged.
stop_server() {
	halt
	running || return 0
	kill "$pid" 2>/dev/null || true
	kill_at=$(($(date +%s) + 30))
	# The command line goes a moment before the ports and the lock on the data do.
	while grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$pid/task/"*/status; do
		[ "$(date +%s)" -lt $kill_at ] || kill -s KILL "$pid" 2>/dev/null || true
		sleep 0.05
	done
}

set_aside() {
	kept=$1.removed-$(date -u +%Y%m%dT%H%M%S.%NZ)
	mv -T "$1" "$kept"
	echo "The former files are kept in $kept."
}

# Later versions have moved the work on snapshot files to a program of its own.
snapshot_tool() { "$(command -v etcdutl || echo etcdctl)" snapshot "$@"; }

# print_flags DIRECTORY prints those for TLS, whose files it stores there, and the user's.
print_flags() {
	if [ "$PARAM_SCHEME" = https ]; then
		write "$1/ca.pem" <"$PARAM_CA"
		write "$1/certificate.pem" <"$PARAM_CERTIFICATE"
		write "$1/key.pem" <"${PARAM_KEY:-}"
		quote --cert-file=certificate.pem --key-file=key.pem
	else
		# A member that gives up TLS still has to reach the peers that have not yet.
		case $GROUP_SCHEME in *https*) ;; *) rm -f "$1/ca.pem" "$1/certificate.pem" "$1/key.pem" ;; esac
	fi
	[ ! -e "$1/key.pem" ] ||
		quote --peer-cert-file=certificate.pem --peer-key-file=key.pem --peer-trusted-ca-file=ca.pem --peer-client-cert-auth
	printf '%s\n' "$PARAM_FLAGS" | while IFS= read -r flag; do [ -z "$flag" ] || quote "$flag"; done
}

# etcd listens only on IP addresses.
find_ip() {
	ip=$(getent ahosts "$PARAM_HOST_ADDRESS" | awk '{ print $1; exit }')
	[ -n "$ip" ] || fail "This host cannot resolve its own address, $PARAM_HOST_ADDRESS."
}
