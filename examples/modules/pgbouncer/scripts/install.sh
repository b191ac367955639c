command -v pgbouncer >/dev/null || fail "PgBouncer is not installed on this host."
command -v psql >/dev/null || fail "psql is not installed on this host."
(umask 022 && mkdir -p "$home")
chmod 700 "$home"
