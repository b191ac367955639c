# A server is not stopped for settings that it could not start with.
if [ "$PARAM_NEXT_SETTINGS" != "$PARAM_SETTINGS" ] && running; then
	print_config "$PARAM_NEXT_SETTINGS" | write "$home/next.conf"
	"$bin/postgres" -C port --config-file="$home/next.conf" >/dev/null ||
		fail "PostgreSQL rejects the new settings, so the server keeps running with the old ones."
fi
