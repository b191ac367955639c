quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/"/""/g')"; }

# A port may list several databases, its users with the data that hold their passwords, and the servers that can become the primary.
databases=${USE_PRIMARY_DATABASES:-$USE_PRIMARY_DATABASE} users=${USE_PRIMARY_USERS:-$USE_PRIMARY_USER password}
servers=$(printf '%s\n' "${USE_PRIMARY_SERVERS:-}" | cut -d ' ' -f 2) names=$(printf '%s\n' "${USE_PRIMARY_SERVERS:-}" | cut -d ' ' -f 1 | paste -sd ,)
case $(printf %s "$USE_PRIMARY_ADDRESS$USE_PRIMARY_PORT$databases$servers$names" | tr -d '\n') in
*[!A-Za-z0-9_.:,-]*) fail "An address, port or database of $USE_PRIMARY cannot be written into PgBouncer's configuration." ;;
esac
accounts=$(printf '%s\n' "$users" | while IFS= read -r line; do
	user=${line% *} datum=$(printf %s "${line##* }" | tr -c 'a-z0-9_' _ | tr a-z A-Z)
	eval "password=\${USE_PRIMARY_$datum:-}"
	case $password in '' | *'
'*) fail "PgBouncer needs the password of $user as one line that is not empty." ;;
	esac
	printf '%s %s\n' "$(quoted "$user")" "$(quoted "$password")"
done)

[ "$CONCERTO_TRANSITION" != start ] || stop_server
expect_account
[ -z "$become" ] || chown -hR "$uid" "$home"
as_owner touch "$home/lock"
exec 9<"$home/lock"
flock 9

# The follower may know of a later failover than this apply does.
target=$(current_server) || true
[ "$CONCERTO_TRANSITION" = reload ] && [ -n "$target" ] && printf '%s\n' "$servers" | grep -qxF "$target" || target=$USE_PRIMARY_ADDRESS:$USE_PRIMARY_PORT
routes "$target" | write "$home/routes.ini"
printf '%s\n' "$accounts" | write "$home/users"
write "$config" <<END
%include $home/routes.ini

$(print_settings "$home")
listen_addr = $PARAM_ADDRESS
END

# Debian's psql is a Perl script, which is too slow to run every second.
psql=$(ls /usr/lib/postgresql/*/bin/psql 2>/dev/null | tail -n 1)
psql=${psql:-psql} port=$PARAM_PORT drain_seconds=$PARAM_DRAIN_SECONDS
user=$USE_PRIMARY_USER password=$USE_PRIMARY_PASSWORD first_database=$USE_PRIMARY_DATABASE
databases=$(echo $databases) servers=$(echo $servers)
remember psql port drain_seconds user password first_database databases servers names | write "$home/primary"

if running; then
	console RELOAD
	[ ! -e "$home/paused" ] || release
	rm -f "$home/paused"
else
	exec 9<&-
	halt
	take_ports "$PARAM_ADDRESS" "$PARAM_PORT"
	printf '%s\n' "$PARAM_FOLLOWER" | write "$home/follow"
	# After a power cut, another process may have the number that the lock on the socket names.
	write_launcher <<-END
		rm -f .s.PGSQL.* paused
		umask 077
		echo \$\$ >pid
		sh follow \$\$ &
		echo \$! >follower.pid
		exec pgbouncer$(quote "$config")
	END
	spawn
	await answers
fi
