# The first node to come here recovers the backup. That supersedes the data of every node, which `prepare` sets aside.
make_identity "$PARAM_ADDRESS"
vet_schedule
program vet
program restore
if [ "$CONCERTO_TRANSITION" = restore ]; then
	if holds superseded; then
		stop_server
		bring_up
		program finish
	else
		program configure
	fi
	schedule_backups
fi
echo "restored=$(date -u +%Y-%m-%dT%H:%M:%SZ)" >>"$CONCERTO_OUTPUT"
