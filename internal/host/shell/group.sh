# c_nap sleeps briefly, and counts c_tenths down. Not every sleep takes fractions.
c_nap() {
	sleep 0.1 || { sleep 1; c_tenths=$((c_tenths - 9)); }
	c_tenths=$((c_tenths - 1))
}

# c_end ends the process group of the action whose files are in c_work.
c_end() {
	until read -r c_group <"$c_work/pid"; do
		[ ! -e "$c_work/ended" ] || exit
		sleep 1
	done
	c_end_group
}

# c_end_group [starting] ends the process group c_group. A leader that is starting may not have made the group yet.
c_end_group() {
	# Without "--", the kill of procps takes only the first digit of a group. That of busybox does not know "--".
	c_dashes=--
	case $(kill -s 0 -- $$ 2>&1) in *"'--'"*) c_dashes= ;; esac
	kill -s TERM $c_dashes "-$c_group" || [ $# = 0 ] || kill -s TERM "$c_group"
	c_tenths=50
	while [ $c_tenths -gt 0 ] && kill -s 0 $c_dashes "-$c_group"; do
		c_nap
	done
	kill -s KILL $c_dashes "-$c_group"
}
