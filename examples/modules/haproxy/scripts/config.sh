line() { printf '%s\n' "$2" | sed -n "$1p"; }

# print_config DIRECTORY prints the configuration but for its backends, and stores the certificate with its key there.
print_config() {
	echo global
	# HAProxy reads single quotes as the shell does.
	echo "  setenv SOCKET$(quote "$home/socket")"
	echo "  server-state-file$(quote "$home/states")"
	[ "$(id -u)" != 0 ] || echo "  user$(quote "$PARAM_OS_USER")"
	[ "$(id -u)" != 0 ] || echo "  gid $(id -g -- "$PARAM_OS_USER")"
	if [ -s "$PARAM_CERTIFICATE" ]; then
		[ -n "$PARAM_KEY" ] || fail "The key of the certificate is empty."
		{ cat "$PARAM_CERTIFICATE" && printf '\n%s\n' "$PARAM_KEY"; } | write "$1/tls.pem"
		echo "  setenv CERTIFICATE$(quote "$1/tls.pem")"
	fi
	echo "  setenv LISTEN$(quote "$PARAM_ADDRESS:$PARAM_PORT")"
	cat "$PARAM_CONFIG"
}

print_backends() {
	n=0
	for backend in $USE_BACKENDS; do
		n=$((n + 1))
		address=$(line $n "$USE_BACKENDS_ADDRESS"):$(line $n "$USE_BACKENDS_PORT")
		case $address in *[!A-Za-z0-9_.:-]* | *:) fail "$backend does not offer an address and a port." ;; esac
		echo "  server $(echo "$backend" | tr / :) $address check"
	done
}

parses() { env -i PATH="$PATH" haproxy -c -f "$1"; }
