cd "$home"
setsid=$(command -v setsid)

# Subshells keep the process's environment, which may set PATH, from this script.
ready() (
	eval "$PARAM_ENVIRONMENT"
	exec /bin/sh -euc "$PARAM_READY"
)
(
	eval "$PARAM_ENVIRONMENT"
	exec "$setsid" /bin/sh -euc "$PARAM_COMMAND"
) </dev/null >>output.log 2>&1 &
echo "$! $(identity $!)" >pid
until ready >ready.log 2>&1 && running; do
	if ! running; then
		tail -n 15 output.log
		echo "The process ended before it was ready; see $home/output.log."
		exit 1
	fi >&2
	sleep 0.1
done
