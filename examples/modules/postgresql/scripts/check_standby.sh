expect_answer
expect_unit
read_only || fail "The server is writable."
# While higher limits roll out, a standby pauses until its turn comes.
[ "$PARAM_NEXT_SETTINGS" != "$PARAM_SETTINGS" ] || ! replay_paused || fail "The server has paused its replay; see $log."

# A standby is not to blame while its primary is down, or for being slow.
upstream=$(cat "$home/upstream" 2>/dev/null) || exit 0
for _ in 1 2 3 4 5 6 7 8 9 10; do
	[ "$(sql --command="SELECT count(*) FROM pg_stat_wal_receiver WHERE status = 'streaming'")" = 0 ] || exit 0
	[ "$(sql_at "$upstream" 'SELECT pg_is_in_recovery()')" = f ] || exit 0
	sleep 0.5
done
fail "The server does not stream from its primary; see $log."
