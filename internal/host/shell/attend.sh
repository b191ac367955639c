# Attends a check of the login user, in a fork of the long-lived shell. It leaves what supervise.sh would, with fewer processes.
# Most checks end at once and print less than a pipe holds, so reading the log and minding the time begin only after a short lead.
# Descriptor 3 holds "alive" open, 4 reads "stop", and 5 and 6 are the ends of the log's pipe.

# c_attend EVENT LOG LEAD REST CEILING COMMAND... is a starter for c_launch. EVENT and LOG are those of c_report.
# LEAD and REST make up the timeout, and CEILING is that in whole seconds. COMMAND has to make a session.
c_attend() {
	c_event=$1 c_wanted=$2 c_lead=$3 c_seconds=$4 c_ceiling=$5
	shift 5
	# The open for reading comes while there is a writer, so that it does not block.
	exec 8<"$c_work/stop" 4>&-
	exec 4<&8 8<>"$c_work/pipe" 6<"$c_work/pipe" 5>"$c_work/pipe" 8>&-
	c_accompany "$@" >/dev/null 2>&1 &
}

c_accompany() {
	{ exec 3>&- 4>&- >&5 2>&5 5>&- 6>&- 7>&-; "$@"; } &
	c_group=$!
	{ exec 3>&- 5>&-; c_mind; } &
	c_stopper=$!
	wait $c_group
	c_code=$?
	trap '' PIPE
	if c_first; then
		c_is_wanted "exited $c_code" "$c_space/$c_id.out" "$c_wanted" && c_take_log
		c_wipe
		c_leave_receipt "exited $c_code"
		exec 3>&- 4>&- 5>&-
		c_report "$c_space" "$c_id" "$c_event" "$c_wanted"
		c_discard
	else
		c_conclude
		[ ! -p "$c_work/stop" ] || echo ended 1<>"$c_work/stop"
		c_wipe
		c_leave_receipt "$c_outcome $c_code"
	fi
}

# c_first succeeds for whichever comes first, the end of the script or that of the lead. That one reads the log and reports.
# On a full disk both do.
c_first() {
	set -C
	true >"$c_work/first" || [ ! -e "$c_work/first" ]
	set -- $?
	set +C
	return "$1"
}

# c_mind takes over a script that outlasts the lead.
c_mind() {
	LC_ALL=C sleep "$c_lead"
	# An attendant that has finished has wiped this file, and the directory may be gone.
	[ -s "$c_work/launch" ] && c_first || exit
	c_watch "$c_space" "$c_id" "$c_event" "$c_wanted" 4>&- 6>&-
	exec 7>&-
	{ exec 4>&- <&6 6>&-; c_drain; } &
	exec 6>&-
	# The timer is the only lasting writer of "stop", so the end of that FIFO is the end of the timer.
	while :; do
		exec 8<>"$c_work/stop"
		sleep "$c_seconds" >&8 &
		exec 8>&-
		read -r c_why <&4 && { kill -KILL $!; break; }
		wait $! && c_why=timeout && break
		# Not every sleep takes fractions, and a script may kill ours along with its own.
		c_seconds=$c_ceiling
	done
	# Without its files the script may have ended unseen, and its process id be another's by now.
	[ "$c_why" != ended ] && [ -s "$c_work/launch" ] || exit
	true >"$c_work/$c_why"
	c_end_group starting
}

# One read takes all that the script has left in the pipe. The mark keeps that read from blocking.
c_take_log() {
	c_end_of_log >&5 &
	exec 5>&-
	LC_ALL=C dd bs=1048576 count=1 <&6 >>"$c_work/log"
	c_end_of_log >>"$c_work/log"
}

# c_discard lets daemons write for as long as they live. It starts no program for a pipe that ends without a line.
c_discard() {
	exec 7>&- <&6 6>&-
	cd / || :
	read -r c_rest
	[ $? = 1 ] || LC_ALL=C exec cat
}
