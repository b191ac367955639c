umask 077
export LC_ALL=C
PATH=$PATH:/usr/sbin
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
config=$home/pgbouncer.ini log=$home/pgbouncer.log
# The pooler's account may not be able to enter the login directory.
cd /

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# PgBouncer refuses to run as root.
if [ "$(id -u)" = 0 ]; then
	owner=$PARAM_OS_USER
	group=$(id -g "$owner")
	as_owner() { setpriv --reuid="$owner" --regid="$group" --init-groups -- "$@"; }
else
	owner=$(id -un)
	as_owner() { "$@"; }
fi

# The command line tells our process from one that got its number after a reboot.
running() { pid=$(cat "$home/pid" 2>/dev/null) && grep -qsF -- "$config" "/proc/$pid/cmdline"; }

# console COMMAND [SECONDS]: the pooler's own account needs no password on its socket.
console() {
	as_owner timeout "${2:-10}" psql --no-psqlrc --no-password --quiet --no-align \
		--host="$home" --port="$PARAM_PORT" --username=pgbouncer --dbname=pgbouncer --command="$1"
}

paused() {
	console 'SHOW DATABASES' | awk -F '|' -v name="$USE_PRIMARY_DATABASE" '
		NR == 1 { for (i = 1; i <= NF; i++) if ($i == "paused") column = i }
		NR > 1 && $1 == name && $column == 1 { found = 1 }
		END { exit !found }'
}
