line() { printf '%s\n' "$2" | sed -n "$1p"; }

# load [OPTION...] starts an HAProxy on the current backends. A bad configuration changes nothing.
load() {
	{
		printf 'global\n  presetenv SOCKET "%s"\n  presetenv LISTEN "%s"\n' "$home/socket" "$PARAM_ADDRESS:$PARAM_PORT"
		[ "$(id -u)" != 0 ] || printf '  user %s\n  gid %s\n' "$PARAM_OS_USER" "$(id -g "$PARAM_OS_USER")"
		cat "$PARAM_CONFIG"
		n=0
		for backend in $USE_BACKENDS; do
			n=$((n + 1))
			echo "  server $backend $(line $n "$USE_BACKENDS_ADDRESS"):$(line $n "$USE_BACKENDS_PORT") check"
		done
	} >"$config.new"
	env -i HOME="$HOME" PATH="$PATH" haproxy -c -f "$config.new"
	mv "$config.new" "$config"
	# HAProxy empties its pid file before it knows whether it can start.
	env -i HOME="$HOME" PATH="$PATH" haproxy -D -f "$config" -p "$home/pid.new" "$@"
	mv "$home/pid.new" "$home/pid"
}
