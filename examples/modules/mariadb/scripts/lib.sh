PATH=$PATH:/usr/sbin
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
data=$home/data config=$home/my.cnf log=$home/error.log
owner=$(id -un)
[ "$owner" != root ] || owner=$PARAM_OS_USER

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# The command line tells our server from a process that got its number after a reboot.
running() {
	pid=$(cat "$home/launched.pid" 2>/dev/null) && grep -qsF -- "$config" "/proc/$pid/cmdline"
}

has_data() { [ -d "$data" ] && [ -n "$(ls -A "$data")" ]; }

sql() { mariadb --no-defaults --socket="$home/socket" --user="$(id -un)" --batch --skip-column-names "$@"; }

# Never SIGKILL a server that has been up: a node that vanishes counts against the quorum, while one that leaves does not.
stop_server() {
	halt
	running || return 0
	[ ! -e "$home/before_stop" ] || (cd "$home" && as_owner sh before_stop "$pid")
	kill "$pid" 2>/dev/null || true
	while grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$pid/status"; do sleep 0.1; done
}
