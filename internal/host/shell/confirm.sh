# The supervisor's part of an action that a new log-in has to confirm, and of its rescues.
# The caller sets c_main, which is the action's work directory, and c_window or c_ahead.
#
# A rescue has a supervisor of its own, which is started first and so has its privileges. In c_main:
#   rescue/  the space of the rescues
#   hold     a FIFO that the action's supervisor keeps open. The rescues wake when it lets go, or dies
#   armed    is there from the start of the script until it is confirmed. Only then does a rescue run
#   waiting  says that the script has ended, so that a log-in from now on counts

# c_outlast FIFO blocks while somebody has it open for writing.
c_outlast() { (c_fork; command exec 6<>"$1" 7<"$1" && exec 6>&- && read -r c_said <&7); }

if [ "$c_work" != "$c_main" ]; then
	c_gate() {
		# The runner may have been killed before it started the action.
		c_tenths=6000
		until [ -e "$c_main/armed" ]; do
			[ $c_tenths -gt 0 ] && [ -d "$c_work" ] && [ ! -e "$c_main/ended" ] || return
			c_nap
		done
		c_outlast "$c_main/hold"
		[ -e "$c_main/armed" ] || return
		[ -z "$c_ahead" ] || c_outlast "$c_ahead/alive"
		return 0
	}
	return
fi

c_arm() {
	c_tenths=300
	for c_other in "$c_work"/rescue/work.*; do
		# Another account is reached only after its supervisor has started.
		while [ -e "$c_other/ended" ] || { [ -f "$c_other/account" ] && [ ! -e "$c_other/ready" ]; }; do
			if [ -e "$c_other/ended" ] || [ $c_tenths -le 0 ]; then
				echo "[the script did not start, because its undo could not be armed]" >&5
				return 1
			fi
			c_nap
		done
	done
	mkfifo "$c_work/hold" && command exec 8<>"$c_work/hold" && true >"$c_work/armed"
}

# c_confirm waits for the confirmation, and otherwise for the rescues. It adds to the receipt how they went.
c_confirm() {
	if [ "$c_outcome $c_code" = "exited 0" ]; then
		kill -KILL $c_stopper
		wait $c_stopper
		(trap - TERM; exec 3>&- 5>&- 8>&-; sleep "$c_window"; echo late >&4) &
		true >"$c_work/waiting"
		c_why=timeout
		while [ "$c_why" = timeout ]; do read -r c_why <&4; done
		case $c_why in
		confirmed) rm -f "$c_work/armed" ;;
		cancelled) c_outcome=cancelled ;;
		*) c_outcome=unconfirmed ;;
		esac
		rm -f "$c_work/waiting"
	elif grep -q '^0 held ' "${c_work%/*}/$c_id.out"; then
		# Its files have held the script back, and are as they were. See around, in placement.go.
		rm -f "$c_work/armed"
	fi
	exec 8>&-
	for c_other in "$c_work"/rescue/work.*; do
		c_outlast "$c_other/alive"
	done
	[ -e "$c_work/armed" ] || return
	c_rescue=undone
	for c_other in "$c_work"/rescue/*.run; do
		{ read -r c_said && read -r c_said; } <"$c_other" && [ "$c_said" = "exited 0" ] || c_rescue=stuck
	done
	c_code="$c_code $c_rescue"
}
