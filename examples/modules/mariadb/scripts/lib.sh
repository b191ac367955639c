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
