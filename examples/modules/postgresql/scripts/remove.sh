unschedule_backups
stop_server
retire
[ -d "$home" ] || exit 0
(cd "$home" && rm -rf patroni.yml* pgpass passfile pgbackrest.conf* cluster.key* identity.key server.key* trial restoring)
kept=$home.removed-$(date -u +%Y%m%dT%H%M%SZ)
mv -T "$home" "$kept"
echo "The node's data is kept in $kept."
