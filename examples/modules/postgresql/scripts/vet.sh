vet_passwords
running || exit 0
vet_ports "$PARAM_ADDRESS" "$PARAM_PORT"
print_config "$PARAM_SETTINGS" | write "$home/next.conf"
pg postgres -C port --config-file="$home/next.conf" >/dev/null ||
	fail "PostgreSQL rejects the new settings, so the server keeps running with the old ones."
