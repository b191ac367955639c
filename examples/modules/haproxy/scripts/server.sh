# Requests under way may finish.
stop_server() {
	halt
	running || return 0
	kill -s USR1 "$pid"
	await_end "$pid"
}
