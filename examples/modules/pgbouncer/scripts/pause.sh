running || exit 0
as_owner touch "$home/paused" "$home/lock"
exec 9<"$home/lock"
flock 9
databases=${USE_PRIMARY_DATABASES:-${USE_PRIMARY_DATABASE:-}} drain_seconds=$PARAM_DRAIN_SECONDS
hold
