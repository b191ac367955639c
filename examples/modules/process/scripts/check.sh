running || fail "The process has ended; see $home/output.log."
cd "$home"
eval "$PARAM_ENVIRONMENT"
exec /bin/sh -euc "$PARAM_HEALTHY"
