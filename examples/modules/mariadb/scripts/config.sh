option() { printf '%s = "%s"\n' "$1" "$(printf %s "$2" | sed 's/[\\"]/\\&/g')"; }

# print_config DIRECTORY prints the options of a server that keeps its files there.
print_config() {
	echo "[mariadbd]"
	option user "$owner"
	option datadir "$1/data"
	option socket "$1/socket"
	option pid_file "$1/server.pid"
	cat <<-END
		bind_address = $PARAM_ADDRESS
		port = $PARAM_PORT
		skip_name_resolve
		character_set_server = utf8mb4
		wsrep_notify_cmd = "sh ../note_peers"
		$PARAM_SETTINGS
	END
}

# print_galera OPTIONS prints what makes it a node of a cluster.
print_galera() {
	printf '%s\n' "binlog_format = ROW" "innodb_autoinc_lock_mode = 2" "wsrep_on = ON"
	option wsrep_provider "$PARAM_GALERA_LIBRARY"
	option wsrep_provider_options "$1"
}
