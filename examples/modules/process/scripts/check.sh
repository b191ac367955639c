running || {
	echo "The process has ended; see $home/output.log." >&2
	exit 1
}
cd "$home"
eval "$PARAM_ENVIRONMENT"
exec /bin/sh -euc "$PARAM_HEALTHY"
