# print_settings DIRECTORY: the later of two lines counts, so the user's can change only those above them.
print_settings() {
	cat <<-END
		[pgbouncer]
		pool_mode = transaction
		server_login_retry = 1
		server_tls_sslmode = prefer
		$(print_tls "$1")
		$PARAM_SETTINGS
		listen_port = $PARAM_PORT
		unix_socket_dir = $1
		auth_type = scram-sha-256
		auth_file = $1/users
	END
}

print_tls() {
	if [ -n "${USE_PRIMARY_CA:-}" ]; then
		printf '%s\n' "$USE_PRIMARY_CA" | write "$1/ca.pem"
		printf '%s\n' 'server_tls_sslmode = verify-ca' "server_tls_ca_file = $1/ca.pem"
	fi
	rm -f "$1/server.key"
	if [ "$PARAM_TLS_MODE" != disable ]; then
		printf '%s\n' "$PARAM_CERTIFICATE" | write "$1/server.pem"
		printf '%s\n' "${PARAM_TLS_KEY:-}" | write "$1/server.key"
		printf '%s\n' "client_tls_sslmode = $PARAM_TLS_MODE" "client_tls_cert_file = $1/server.pem" "client_tls_key_file = $1/server.key"
		# No client needs a certificate, but without this PgBouncer fails on a host that lacks the system's authorities.
		echo "client_tls_ca_file = $1/server.pem"
	fi
}

answers() { console 'SHOW VERSION'; }
