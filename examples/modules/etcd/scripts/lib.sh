[ -z "$PARAM_BIN_DIRECTORY" ] || PATH=$PARAM_BIN_DIRECTORY:$PATH
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
data=$home/data log=$home/etcd.log owner=$PARAM_OS_USER
# etcdctl refuses a flag that the environment sets too.
unset $(env | sed -n 's/^\(ETCDCTL_[A-Z0-9_]*\)=.*/\1/p') ETCDCTL_API

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# url SCHEME ADDRESS PORT
url() {
	case $2 in
	*:*) echo "$1://[$2]:$3" ;;
	*) echo "$1://$2:$3" ;;
	esac
}
client_url=$(url "$PARAM_SCHEME" "$PARAM_HOST_ADDRESS" "$PARAM_CLIENT_PORT")
peer_url=$(url "$PARAM_SCHEME" "$PARAM_HOST_ADDRESS" "$PARAM_PEER_PORT")

# anonymously ENDPOINT ARGUMENT... runs etcdctl.
anonymously() {
	[ -s "$PARAM_CA" ] && ca=$PARAM_CA || ca=$home/ca.pem
	case $1 in https:*) set -- "$@" --cacert="$ca" ;; esac
	etcdctl --command-timeout=2s --endpoints "$@"
}

# with_password PASSWORD ENDPOINT ARGUMENT... runs it as etcd's user root.
with_password() (
	[ -z "$1" ] || export ETCDCTL_USER=root ETCDCTL_PASSWORD="$1"
	shift
	anonymously "$@"
)

# The member keeps the password that it last knew to be in effect, since the cluster may not have the new one yet.
former_password() { cat "$home/password" 2>/dev/null || true; }

ctl() {
	with_password "${PARAM_ROOT_PASSWORD:-}" "$@" && return
	[ -e "$home/password" ] && [ "$(former_password)" != "${PARAM_ROOT_PASSWORD:-}" ] && with_password "$(former_password)" "$@"
}

# A read succeeds only on a voter that reaches a quorum and has caught up with it. etcd asks who reads only after that.
serves() {
	answer=$(anonymously "$1" get concerto-health 2>&1) && return
	case $answer in *"user name is empty"* | *"permission denied"* | *"corrupt cluster"*) return 0 ;; esac
	printf '%s\n' "$answer" >&2
	return 1
}

# The command line tells our server from a process that got its number after a reboot.
running() { pid=$(cat "$home/pid" 2>/dev/null) && grep -qszxF -- "--data-dir=$data" "/proc/$pid/cmdline"; }

# The ids are compared as text, because awk would round them.
leads() {
	ctl "$client_url" --command-timeout=20s endpoint status --write-out=fields |
		awk '/^"MemberID"/ { own = "#" $3 } /^"Leader"/ { leader = "#" $3 } END { exit !(own != "" && own == leader) }'
}
