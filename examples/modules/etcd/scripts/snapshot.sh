# The snapshots lie beside the member's directory, so they stay when it leaves.
umask 077
mkdir -p "$home.snapshots"
file=$home.snapshots/$(date -u +%Y%m%dT%H%M%S.%NZ).db
ctl "$client_url" --command-timeout=1h snapshot save "$file"
snapshot_tool status "$file"
echo "snapshot=$file" >>"$CONCERTO_OUTPUT"
