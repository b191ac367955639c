if [ "$CONCERTO_TRANSITION" = adopt_standby ] && [ -d "$data" ] && [ ! -e "$data/standby.signal" ] && [ ! -e "$home/patroni.yml" ]; then
	fail "The server in $home was promoted by hand, and may hold rows that the primary lacks. Save them, stop it, and move its data away."
fi
need_node_packages
vet_schedule
make_home
make_identity "$PARAM_ADDRESS"
program vet
if [ "$CONCERTO_TRANSITION" = start ] || ! holds adoptable; then
	stop_server
fi
bring_up
keep_key
program finish
schedule_backups
# The files of a server that ran without Patroni.
rm -f "$home/passfile" "$home/source.conf" "$home/upstream" "$home/next.conf"
[ "$CONCERTO_TRANSITION" = start ] || echo restored=no >>"$CONCERTO_OUTPUT"
