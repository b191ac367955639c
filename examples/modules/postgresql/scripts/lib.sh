umask 077
export LC_ALL=C
# A lookout works in its node's directory.
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/${PARAM_NODE:-$CONCERTO_INSTANCE} ;;
*) home=$PWD/$PARAM_DIRECTORY/${PARAM_NODE:-$CONCERTO_INSTANCE} ;;
esac
data=$home/data log=$home/server.log owner=$PARAM_OS_USER
# The server's account may not be able to enter the login directory.
cd /

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

make_home() {
	(umask 022 && mkdir -p "$home")
	chmod 700 "$home"
	expect_account
	[ -z "$become" ] || chown -h "$uid" "$home"
}

# The working directory tells our process from one that got its number after a reboot.
runs_in() { pid=$(head -n 1 "$2" 2>/dev/null) && test "/proc/$pid/cwd" -ef "$1"; }

# end_process DIRECTORY PID_FILE SIGNAL SECONDS returns 1 if the process outlives that time.
end_process() {
	runs_in "$1" "$2" || return 0
	kill -s "$3" "$pid" 2>/dev/null || true
	give_up=$(($(date +%s) + $4))
	while test "/proc/$pid/cwd" -ef "$1"; do
		[ "$(date +%s)" -le $give_up ] || return 1
		sleep 0.1
	done
}
