umask 077
export LC_ALL=C
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
data=$home/data config=$home/postgresql.conf log=$home/server.log owner=$PARAM_OS_USER
# The server's account may not be able to enter the login directory.
cd /

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

has_data() { [ -s "$data/PG_VERSION" ]; }

if [ -n "$PARAM_BIN_DIRECTORY" ]; then
	bin=$PARAM_BIN_DIRECTORY
elif has_data; then
	bin=/usr/lib/postgresql/$(cat "$data/PG_VERSION")/bin
else
	bin=$(dirname "$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)")
fi

# pg PROGRAM ARGUMENT... runs one of PostgreSQL's programs.
pg() (program=$bin/$1 && shift && as_owner "$program" "$@")

# The working directory tells our server from a process that got its number after a reboot.
running() {
	pid=$(head -n 1 "$data/postmaster.pid" 2>/dev/null) && test "/proc/$pid/cwd" -ef "$data"
}

ready() { running && sed -n 8p "$data/postmaster.pid" | grep -qE '^(ready|standby)'; }

# No query is made: a busy server must not be restarted for being slow. One that takes no connection hangs.
expect_answer() {
	ready || fail "The server does not run."
	pg pg_isready --quiet --host="$home" --port="$PARAM_PORT" --username=postgres --timeout=15 ||
		fail "The server takes no connection within 15 seconds."
}

# A server that starts with this file is read-only, and only a promotion removes it.
read_only() { [ -e "$data/standby.signal" ]; }

query() { pg psql --no-psqlrc --no-password --quiet --tuples-only --no-align --set=ON_ERROR_STOP=1 "$@"; }

sql() { query --host="$home" --port="$PARAM_PORT" --username=postgres --dbname=postgres "$@"; }

# Another server is named ADDRESS:PORT.
conninfo() { printf "host=%s port=%s user=replicator passfile='%s' connect_timeout=2" "${1%:*}" "${1##*:}" "$home/passfile"; }

sql_at() { query --dbname="$(conninfo "$1") dbname=postgres options=-cstatement_timeout=5s" --command="$2"; }

replay_paused() { [ "$(sql --command='SELECT pg_get_wal_replay_pause_state()')" = paused ]; }

start_clock() { deadline=$(($(date +%s) + PARAM_PEER_WAIT)); }

time_is_up() { [ "$(date +%s)" -gt "$deadline" ]; }
