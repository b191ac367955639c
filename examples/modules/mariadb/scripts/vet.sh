vet_password
running || exit 0
vet_ports "$PARAM_ADDRESS" "$PARAM_PORT" $([ "$PARAM_CLUSTERED" = false ] || echo "$PARAM_CLUSTER_PORT")
make_scratch
as_owner mkdir "$scratch/data"

# A bad option of a storage engine only draws a complaint here, but would keep the server from starting.
print_config "$scratch" >"$scratch/my.cnf"
if ! mariadbd --defaults-file="$scratch/my.cnf" --help --verbose >/dev/null 2>"$scratch/said" || grep -q 'Error while setting' "$scratch/said"; then
	fail "$(grep -F '[ERROR]' "$scratch/said")" "MariaDB rejects the new settings, so the server keeps running with the old ones."
fi

# Galera reads its options only when it starts, so a cluster of one tries them. The user's settings could name the real server's files.
[ "$PARAM_CLUSTERED" = true ] || exit 0
{
	PARAM_SETTINGS= print_config "$scratch"
	print_galera "base_host=127.0.0.1$PARAM_GALERA_OPTIONS;gmcast.listen_addr=tcp://127.0.0.1:0;gcache.dir=$scratch;gcache.name=trial.cache"
} | write "$scratch/galera.cnf"
has_started() { [ -S socket ]; }
trial has_started mariadbd --defaults-file=galera.cnf --wsrep-cluster-address=gcomm:// --wsrep-node-address=127.0.0.1 --wsrep-notify-cmd= \
	--skip-networking --skip-grant-tables --innodb-log-file-size=4M --innodb-buffer-pool-size=16M ||
	fail "Galera rejects the new options, so the server keeps running with the old ones."
