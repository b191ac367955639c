# An election must not pass for a fault, so this tries until the check's timeout.
while running; do
	! serves "$client_url" || exit 0
	sleep 0.3
done
fail "The server does not run; see $log."
