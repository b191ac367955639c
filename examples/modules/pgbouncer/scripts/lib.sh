umask 077
export LC_ALL=C
PATH=$PATH:/usr/sbin
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
config=$home/pgbouncer.ini log=$home/pgbouncer.log owner=$PARAM_OS_USER
# The pooler's account may not be able to enter the login directory.
cd /

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# The command line tells our process from one that got its number after a reboot.
running() { pid=$(cat "$home/pid" 2>/dev/null) && grep -qsF -- "$config" "/proc/$pid/cmdline"; }

# console COMMAND [SECONDS]: the pooler's own account needs no password on its socket.
console() {
	as_owner timeout "${2:-10}" psql --no-psqlrc --no-password --quiet --no-align \
		--host="${sockets:-$home}" --port="$PARAM_PORT" --username=pgbouncer --dbname=pgbouncer --command="$1"
}

# From version 1.23 on, it takes a second SIGTERM not to wait for idle clients.
stop_server() {
	halt --no-block
	while running; do
		kill "$pid" 2>/dev/null || true
		sleep 0.05
	done
	halt
}
