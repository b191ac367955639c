# Supervises one action. Its descriptor 3 holds the FIFO "alive" open, so
# whoever reads that FIFO wakes when the supervisor is gone.
c_work=${0%/*}
if [ $# -gt 0 ]; then
	# sudo closes descriptors, so they are opened again behind it.
	exec 3<>"$c_work/alive" 4<>"$c_work/stop" </dev/null >/dev/null 2>&1
	c_detach /bin/sh "$0"
fi
read -r c_timeout c_ceiling c_id <"$c_work/about"
# ksh93 would follow a script that dies of SIGINT.
trap : INT

c_locks=
if [ -f "$c_work/locks" ]; then
	. "$c_work/locks"
	if ! c_take; then
		# The action has not started, so its run id becomes free again.
		c_wipe
		rm -f "${c_work%/*}/$c_id.out"
		mv -f "${c_work%/*}/$c_id.run" "$c_work/declined"
		exit
	fi
fi

# Waits for a reason to stop the action, and notes it.
c_reason() {
	read -r c_why <&4
	true >"$c_work/$c_why"
}

c_gate() { :; }
c_arm() { :; }
c_confirm() { :; }
[ ! -f "$c_work/confirm" ] || . "$c_work/confirm"

if [ -f "$c_work/account" ]; then
	. "$c_work/account"
else
	c_start() { c_gate && c_session /bin/sh "$c_work/launch"; }
	c_stop() { c_reason; c_end; }
fi

c_time() {
	c_gate || exit
	# Not every sleep takes fractions, and a script may kill ours along with its own.
	sleep "$c_timeout" || { kill -0 $$ && sleep "$c_ceiling"; } && echo timeout >&4
}

# The open for reading comes while there is a writer, so that it does not block.
exec 8<>"$c_work/pipe" 6<"$c_work/pipe" 5>"$c_work/pipe" 8>&-
# The log's reader is born deaf to the last line's signal, which may come before it has run at all.
trap '' TERM
(exec 3>&- 4>&- 5>&- <&6 6>&-; c_drain) &
trap - TERM
exec 6>&-
(
	exec 3>&- 5>&-
	if [ "$c_timeout" != 0 ]; then c_time & fi
	c_stop
) &
c_stopper=$!

c_arm && (
	[ -z "$c_locks" ] || c_cosign
	exec 3>&- 4>&- >&5 2>&5 5>&- 8>&-
	c_start
)
c_code=$?

trap '' PIPE TERM
c_conclude
c_wipe
c_confirm
[ -z "$c_locks" ] || c_retract
c_leave_receipt "$c_outcome $c_code"
exec 3>&- 5>&-
kill -TERM 0
