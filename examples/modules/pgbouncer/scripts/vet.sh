running || exit 0
vet_ports "$PARAM_ADDRESS" "$PARAM_PORT"
# PgBouncer has no dry run, so one without databases tries the settings. It listens only on a socket in its own directory.
make_scratch
sockets=$scratch
: | write "$scratch/users"
print_settings "$scratch" | write "$scratch/pgbouncer.ini"
trial answers pgbouncer pgbouncer.ini || fail "PgBouncer rejects the new settings, so it keeps running with the old ones."
