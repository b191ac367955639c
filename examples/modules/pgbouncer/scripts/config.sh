# print_settings DIRECTORY: the later of two lines counts, so the user's can change only those above them.
print_settings() {
	cat <<-END
		[pgbouncer]
		pool_mode = transaction
		server_login_retry = 1
		$PARAM_SETTINGS
		listen_port = $PARAM_PORT
		unix_socket_dir = $1
		auth_type = scram-sha-256
		auth_file = $1/users
	END
}

answers() { console 'SHOW VERSION'; }
