for program in etcd etcdctl; do
	command -v $program >/dev/null || fail "$program is not installed on this host."
done
(umask 022 && mkdir -p "$home")
if [ -n "${PARAM_SNAPSHOT:-}" ]; then
	snapshot_tool status "$PARAM_SNAPSHOT" || fail "The file to restore is not a snapshot of etcd."
	install -m 600 "$PARAM_SNAPSHOT" "$home/restore.db"
	sha256sum <"$PARAM_SNAPSHOT" >"$home/restored"
fi
