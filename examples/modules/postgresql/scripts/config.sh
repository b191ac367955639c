quoted() { printf "'%s'" "$(printf %s "$1" | sed "s/['\\\\]/&&/g")"; }

# print_config SETTINGS: the later of two lines counts, so SETTINGS can change only those above them.
print_config() {
	standbys=
	[ "$PARAM_SYNCHRONOUS" = 0 ] || standbys="ANY $PARAM_SYNCHRONOUS (*)"
	cat <<-END
		wal_keep_size = 1GB
		wal_retrieve_retry_interval = 500ms
		$1
		data_directory = $(quoted "$data")
		hba_file = $(quoted "$home/pg_hba.conf")
		ident_file = '/dev/null'
		unix_socket_directories = $(quoted "\"$home\"")
		listen_addresses = $(quoted "$PARAM_ADDRESS")
		port = $PARAM_PORT
		cluster_name = $(quoted "$CONCERTO_INSTANCE")
		lc_messages = 'C'
		synchronous_standby_names = '$standbys'
		include_if_exists = 'source.conf'
	END
}

vet_passwords() {
	[ -n "$PARAM_PASSWORD" ] || fail "The password of $PARAM_USER is empty."
	case $PARAM_REPLICATION_PASSWORD in '' | *'
'*) fail "The replication password must be one line, and not empty." ;;
	esac
}

write_config() {
	print_config "$PARAM_SETTINGS" | write "$config"
	printf '*:*:*:replicator:%s\n' "$(printf %s "$PARAM_REPLICATION_PASSWORD" | sed 's/[:\\]/\\&/g')" | write "$home/passfile"
	{
		# The socket lies in a directory that only the server's account can enter.
		echo "local all postgres trust"
		printf '%s\n' "$PARAM_NETWORKS" | while read -r network; do
			echo "host replication,postgres replicator $network scram-sha-256"
			echo "host \"$PARAM_DATABASE\" \"$PARAM_USER\" $network scram-sha-256"
		done
	} | write "$home/pg_hba.conf"
}

reload() { pg pg_ctl reload --silent --pgdata="$data"; }

# stream_from SERVER says where the write-ahead log comes from. With "", it comes from nowhere.
stream_from() {
	printf 'primary_conninfo = %s\n' "$(quoted "${1:+$(conninfo "$1")}")" | write "$home/source.conf"
	! running || reload
}
