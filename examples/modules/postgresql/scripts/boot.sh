# This runs before the server, at every start. A server that was the primary when its machine went down comes back as
# the primary only if no other can have taken its place. A successor's first commit is on more than SYNCHRONOUS servers,
# and follows its row in `promotions`. So one of those that answer knows of it, unless more than SYNCHRONOUS are silent.
hear_of_a_successor() {
	while :; do
		silent=0 heard=0
		for peer in $PARAM_PEERS; do
			if latest=$(sql_at "${peer#*=}" 'SELECT node FROM promotions ORDER BY number DESC LIMIT 1' 2>/dev/null); then
				[ "$latest" = "$CONCERTO_INSTANCE" ] || return 0
				heard=$((heard + 1))
			else
				silent=$((silent + 1))
			fi
		done
		[ $silent -gt "$PARAM_SYNCHRONOUS" ] || [ $heard -lt "$PARAM_SYNCHRONOUS" ] || return 1
		[ -n "${said:-}" ] || echo "${said:=This server was the primary. It waits for the others to say whether it still is.}"
		sleep 1
	done
}

has_data || fail "$data is empty, so only an apply may start this server."
if ! read_only && { [ -e "$home/promoting" ] || hear_of_a_successor; }; then
	echo "Another server may be the primary now, so this one starts read-only."
	: >"$data/standby.signal"
fi
# After a power cut, another process may have the number that the locks name.
if ! running && [ "${pid:-0}" -gt 0 ] && [ -d "/proc/$pid" ]; then rm -f "$data/postmaster.pid" "$home"/.s.PGSQL.*.lock; fi
