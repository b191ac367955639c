if running; then
	console PAUSE "$PARAM_DRAIN_SECONDS" || echo "Transactions that are still open are cut off."
	# From version 1.23 on, it takes a second SIGTERM not to wait for idle clients.
	while running; do
		kill "$pid" 2>/dev/null || true
		sleep 0.05
	done
fi
rm -f "$config" "$home/users" "$home/pid"
