quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/"/""/g')"; }

case $USE_PRIMARY_ADDRESS$USE_PRIMARY_PORT$USE_PRIMARY_DATABASE in
*[!A-Za-z0-9_.:-]*) fail "The address, port or database of $USE_PRIMARY cannot be written into PgBouncer's configuration." ;;
esac
case $USE_PRIMARY_USER$USE_PRIMARY_PASSWORD in *'
'*) fail "PgBouncer cannot take a user or a password of several lines." ;;
esac
[ -n "$USE_PRIMARY_PASSWORD" ] || fail "The password of $USE_PRIMARY_USER is empty."

[ "$CONCERTO_TRANSITION" = resume ] || stop_server
expect_account
[ -z "$become" ] || chown -hR "$uid" "$home"
printf '%s %s\n' "$(quoted "$USE_PRIMARY_USER")" "$(quoted "$USE_PRIMARY_PASSWORD")" | write "$home/users"
write "$config" <<END
[databases]
$USE_PRIMARY_DATABASE = host=$USE_PRIMARY_ADDRESS port=$USE_PRIMARY_PORT

$(print_settings "$home")
listen_addr = $PARAM_ADDRESS
END

if running; then
	console RELOAD
	! paused || console "RESUME $USE_PRIMARY_DATABASE"
else
	halt
	take_ports "$PARAM_ADDRESS" "$PARAM_PORT"
	# After a power cut, another process may have the number that the lock on the socket names.
	write_launcher <<-END
		rm -f .s.PGSQL.*
		echo \$\$ >pid
		exec pgbouncer$(quote "$config")
	END
	spawn
	await answers
fi
