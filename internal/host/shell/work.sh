# What supervise.sh and attend.sh both do with the work directory c_work of the run c_id.

# Keeps the last megabytes of output in two files. After the action it discards
# what daemons write, for as long as they live.
c_drain() {
	export LC_ALL=C
	umask 022
	cd / || :
	c_last=
	while c_read=$(c_fork; exec dd bs=32768 count=32 2>&1 >>"$c_work/log"); do
		# Fewer reads than asked for mean the end. A warning may precede "1+2 records in".
		c_read=${c_read%% records in*}
		c_read=${c_read##*[!0-9+]}
		[ $((${c_read:-32})) -eq 32 ] || exit
		[ -z "$c_last" ] || break
		if [ -e "$c_work/ended" ]; then
			c_last=1
		elif [ "$(wc -c <"$c_work/log")" -gt 1048576 ]; then
			mv -f "$c_work/log" "$c_work/log.old"
		fi
	done
	exec cat >/dev/null
}

# This tells the reader that the log is whole, although a daemon may hold the pipe.
c_end_of_log() { c_print "<end of ${c_work##*/}>"; }

# c_conclude follows the script's end. It sets c_outcome, once the job c_stopper has ended what it was stopping.
c_conclude() {
	c_said=
	[ ! -s "$c_work/log" ] || c_said=printed
	c_end_of_log >&5
	c_print "$c_said" >"$c_work/ended"
	c_outcome=exited
	for c_why in timeout cancelled; do
		if [ -e "$c_work/$c_why" ]; then
			c_outcome=$c_why
			wait $c_stopper
		fi
	done
}

# Emptying a file needs no process. The directory goes when the log is collected.
c_wipe() {
	for c_file in "$c_work/launch" "$c_work/script" "$c_work"/file.*; do
		[ ! -f "$c_file" ] || true >"$c_file"
	done
}

c_leave_receipt() { [ ! -f "${c_work%/*}/$c_id.run" ] || echo "$1" >>"${c_work%/*}/$c_id.run"; }
