# write FILE replaces a file with standard input, all at once.
write() { as_owner sh -ec 'cat >"$1.new"; mv "$1.new" "$1"' sh "$1"; }

quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/"/""/g')"; }

case $USE_PRIMARY_ADDRESS$USE_PRIMARY_PORT$USE_PRIMARY_DATABASE in
*[!A-Za-z0-9_.:-]*) fail "The address, port or database of $USE_PRIMARY cannot be written into PgBouncer's configuration." ;;
esac
case $USE_PRIMARY_USER$USE_PRIMARY_PASSWORD in *'
'*) fail "PgBouncer cannot take a user or a password of several lines." ;;
esac
command -v pgbouncer >/dev/null || fail "PgBouncer is not installed on this host."
command -v psql >/dev/null || fail "psql is not installed on this host."

(umask 022 && mkdir -p "$home")
chmod 700 "$home"
chown "$owner" "$home"
printf '%s %s\n' "$(quoted "$USE_PRIMARY_USER")" "$(quoted "$USE_PRIMARY_PASSWORD")" | write "$home/users"
write "$config" <<END
[databases]
$USE_PRIMARY_DATABASE = host=$USE_PRIMARY_ADDRESS port=$USE_PRIMARY_PORT

[pgbouncer]
pool_mode = transaction
server_login_retry = 1
$PARAM_SETTINGS
listen_addr = $PARAM_ADDRESS
listen_port = $PARAM_PORT
unix_socket_dir = $home
auth_type = scram-sha-256
auth_file = $home/users
pidfile = $home/pid
logfile = $log
END

if running; then
	console RELOAD
	! paused || console "RESUME $USE_PRIMARY_DATABASE"
else
	rm -f "$home/pid"
	as_owner env -i HOME="$HOME" PATH="$PATH" pgbouncer --daemon "$config"
	tries=100
	until running && console 'SHOW VERSION' >/dev/null 2>&1; do
		[ $((tries -= 1)) -gt 0 ] || fail "$(tail -n 5 "$log")" "PgBouncer did not start; see $log."
		sleep 0.05
	done
fi
