[ -z "$PARAM_BIN_DIRECTORY" ] || PATH=$PARAM_BIN_DIRECTORY:$PATH
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
data=$home/data log=$home/etcd.log

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

url() {
	case $1 in
	*:*) echo "http://[$1]:$2" ;;
	*) echo "http://$1:$2" ;;
	esac
}
client_url=$(url "$CONCERTO_ADDRESS" "$PARAM_CLIENT_PORT")
peer_url=$(url "$CONCERTO_ADDRESS" "$PARAM_PEER_PORT")

# ctl ENDPOINT ARGUMENT... runs etcdctl, which refuses a flag that the environment sets too.
ctl() { env -i HOME="$HOME" PATH="$PATH" etcdctl --command-timeout=2s --endpoints "$@"; }

# A read succeeds only on a voter that reaches a quorum and has caught up with it.
serves() { ctl "$1" get concerto-health >/dev/null; }

# The command line tells our server from a process that got its number after a reboot.
running() { pid=$(cat "$home/pid" 2>/dev/null) && grep -qszxF -- "--data-dir=$data" "/proc/$pid/cmdline"; }

# The ids are compared as text, because awk would round them.
leads() {
	ctl "$client_url" --command-timeout=20s endpoint status --write-out=fields |
		awk '/^"MemberID"/ { own = "#" $3 } /^"Leader"/ { leader = "#" $3 } END { exit !(own != "" && own == leader) }'
}
