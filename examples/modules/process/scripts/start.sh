cd "$home"
setsid=$(command -v setsid)

# Subshells keep the process's environment, which may set PATH, from this script.
ready() (
	eval "$PARAM_ENVIRONMENT"
	exec /bin/sh -euc "$PARAM_READY"
)

# Prints the sockets that listen on the port, as /proc names them.
listeners() {
	[ -z "$PARAM_PORT" ] || cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
		awk -v port="$PARAM_PORT" '$4 == "0A" && $2 ~ sprintf(":%04X$", port) { print "socket:[" $10 "]" }'
}

# Where another process has the port, if only on another address, `ready` may be hearing from that one.
answers_itself() {
	[ -n "$strangers" ] || return 0
	! listeners | grep -qvxF "$strangers" || return 0
	echo "Another process was listening on port $PARAM_PORT already, and this one does not listen there."
	return 1
}

vet
stop_process
strangers=$(listeners)
(
	eval "$PARAM_ENVIRONMENT"
	exec "$setsid" /bin/sh -euc "$PARAM_COMMAND"
) </dev/null >>output.log 2>&1 &
echo "$! $(cat /proc/sys/kernel/random/boot_id) $(identity $! | cut -d ' ' -f 2)" >pid

: >ready.log
trap 'fail "$(tail -n 10 output.log)" "The process was not ready in time. The readiness command last said:" "$(tail -n 10 ready.log)"' TERM
# In a subshell, or the trap could write into ready.new.
until (ready && answers_itself) >ready.new 2>&1 && running; do
	mv ready.new ready.log
	running || fail "$(tail -n 15 output.log)" "The process ended before it was ready; see $home/output.log."
	sleep 0.1
done
