# Runs an action as another account than the supervisor's; see account.sh.
# The caller sets c_work, a new directory, c_mark, which ends the log, and c_files.

# Passes on what the pipe holds, and fails at its end.
c_pass() {
	c_said=$(c_fork; LC_ALL=C dd bs=1048576 count=1 2>&1 >&7 <&6) || return
	case $c_said in *"0+0 records in"*) return 1 ;; esac
}

# The script gets a pipe of its own, since sudo may close the one that it gave us while a daemon still writes.
c_relay() {
	cd /
	while c_pass; do
		[ -e "$c_work/ended" ] || continue
		# One more read takes all that the script wrote. The mark keeps that read from blocking.
		printf '%s' "$c_mark" 1<>"$c_work/pipe" 7>&- &
		c_pass
		break
	done
	exec 7>&-
	cat <&6 &
	# zsh would run a last command in the foreground.
	exit
}

cd "$PWD" 2>/dev/null || cd /
c_umask=$(umask)
umask 077
# Whatever signals this shell, the files still have to go.
trap : HUP INT PIPE TERM
if ! { mkdir "$c_work" && trap 'rm -rf "$c_work"' EXIT && mkfifo "$c_work/pipe" && true >"$c_work/out" && c_files; }; then
	echo "[the script did not start, because its files could not be copied to /tmp; is that disk full?]" >&2
	exit 125
fi
umask "$c_umask"

exec 4<&0 </dev/null
(trap '' TERM; exec 4<&- 7>&2 >/dev/null 2>&1 6<"$c_work/pipe"; c_relay) &
c_relayer=$!
exec 5>"$c_work/pipe"
(exec >/dev/null 2>&1 5>&-; read -r c_said <&4; true >"$c_work/stopping"; c_end) &
c_stopper=$!

exec 2>/dev/null
(exec 4<&- >&5 2>&5 5>&-; c_session /bin/sh "$c_work/launch")
c_code=$?

trap '' HUP PIPE TERM
[ -e "$c_work/stopping" ] || kill -KILL $c_stopper
true >"$c_work/ended"
printf '%s' "$c_mark" >&5
wait $c_relayer $c_stopper
echo "$c_mark$c_code"
[ -f "$c_work/out" ] || true >"$c_work/out"
c_send "$c_work/out" || exit
# When this shell ends, sudo drops what it has not passed on yet.
read -r c_said <&4
