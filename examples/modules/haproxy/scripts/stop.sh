if running; then
	kill -USR1 "$pid"
	await_end "$pid"
fi
[ -d "$home" ] || exit 0
rm -f "$config" "$config.new" "$home/pid" "$home/pid.new" "$home/socket"
rmdir --ignore-fail-on-non-empty "$home"
