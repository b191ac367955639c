# Each sighting begins with etcd's revision, so the highest is the latest.
set -- $(printf '%s\n' "$USE_LOOKOUTS_SIGHTING" | sort -n | tail -n 1)
[ $# = 3 ] || { echo "No node is up to say where the primary is." >&2; exit 1; }
printf 'address=%s\nport=%s\n' "$2" "$3" >>"$CONCERTO_OUTPUT"
