running || fail "PgBouncer does not run."
[ ! -e "$home/paused" ] || fail "PgBouncer is paused."
pid=$(cat "$home/follower.pid") && test "/proc/$pid/cwd" -ef "$home" || fail "The process that follows the primary does not run."
expect_unit
for _ in 1 2 3 4 5; do
	[ -n "$(held)" ] || exit 0
	sleep 1
done
echo "PgBouncer holds its clients back, because it finds no primary; see $log." >&2
exit 75
