if running; then
	# The new process takes over the listening socket. Once the old one has
	# ended, no request is left on a backend that is no longer listed.
	load -x "$home/socket" -sf "$pid"
	await_end "$pid"
else
	load
fi
