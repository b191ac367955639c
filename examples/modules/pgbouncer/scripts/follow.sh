# Runs beside PgBouncer, whose process id is $1, and keeps it on the server that leads.
home=$PWD pooler=$1
. ./primary
console() { timeout "${2:-10}" "$psql" -XwqA --host="$home" --port="$port" --username=pgbouncer --dbname=pgbouncer --command="$1"; }

# probe ADDRESS:PORT prints `standby`, `hold` if the server is about to step down, or its rank as a primary. A former primary
# can still be writable for a while. It has lost its standbys by then, and has an earlier timeline.
probe() {
	PGPASSWORD=$password PGOPTIONS='-cdefault_transaction_isolation=read\ committed' timeout 3 "$psql" -XwqAt 2>/dev/null \
		--host="${1%:*}" --port="${1##*:}" --username="$user" --dbname="$first_database" --command="SELECT CASE
			WHEN pg_is_in_recovery() THEN 'standby'
			WHEN EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'postgres' AND application_name = 'concerto hold') THEN 'hold'
			ELSE CASE WHEN EXISTS (SELECT FROM pg_stat_replication WHERE application_name = ANY('{$names}')) THEN 'primary-1-' ELSE 'primary-0-' END
				|| left(pg_walfile_name(pg_current_wal_lsn()), 8) END"
}

say() { echo "$(date -u '+%F %T UTC') follower: $*"; }

round() {
	current=$(current_server)
	case $(probe "$current") in
	primary-1-*) best=$current ;;
	standby | hold) [ $holding = yes ] || { say "$current steps down"; hold; holding=yes; } && best= ;;
	*) best= ;;
	esac
	[ -n "$best" ] || best=$({ for server in $servers; do echo "$(probe "$server") $server" & done; wait; } | grep ^primary | sort | tail -n 1 | cut -d ' ' -f 2)
	[ -n "$best" ] || return 0
	if [ "$best" != "$current" ]; then
		say "$best is the primary now"
		[ $holding = yes ] || hold
		holding=yes
		routes "$best" >routes.ini.new && sync routes.ini.new && mv routes.ini.new routes.ini
		console RELOAD
	fi
	[ $holding = no ] || { release && holding=no; }
}

holding=no
while kill -0 "$pooler" 2>/dev/null; do
	{ flock 9 && . ./primary && { [ -z "$servers" ] || [ -e paused ] || round; }; } 9>>lock
	if [ $holding = yes ]; then sleep 0.2; else sleep 1; fi
done
