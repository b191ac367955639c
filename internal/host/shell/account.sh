# The supervisor's part of an action that runs as another account. That account
# cannot enter the work directory, and the login user cannot signal its processes.
# So guest.sh runs there, and all passes through its three standard streams:
#   input    its own source and the action's files; then a line stops the action, or ends the guest
#   output   that it is ready; then the exit code and CONCERTO_OUTPUT, when the script has ended
#   error    the log
# The caller sets c_user, c_bytes, which is the size of the file "guest", c_mark and c_files.

# c_guest sends the way to change accounts, and the password.
read -r c_way
IFS= read -r c_password
exec </dev/null
mkfifo "$c_work/feed"

c_stop() {
	exec >"$c_work/feed"
	[ "$c_way" != password ] || c_say "$c_password"
	# sudo may read past the password, so nothing follows it until the guest is ready. The end of the input ends both.
	c_reason
	[ "$c_why" = ready ] && c_gate && echo concerto-begin && cat "$c_work/guest" && c_files || exit
	c_reason
	echo
	# The end of the input would end the guest before its log is through.
	until [ -e "$c_work/ended" ] || ! kill -0 $$; do c_nap; done
}

c_become() {
	# A shell that read its commands from the input would read ahead into the files.
	# It skips a password that sudo has left unread.
	c_first='echo concerto-ready; until [ "${c_said-}" = concerto-begin ]; do read -r c_said || exit; done'
	c_first="$c_first; eval \"\$(dd bs=1 count=$c_bytes 2>/dev/null)\""
	case $c_way in
	su) c_session env -i PATH="$PATH" ${LC_ALL:+"LC_ALL=$LC_ALL"} su -s /bin/sh -c "$c_first" "$c_user" ;;
	password) c_session sudo -k -S -p '' -H -u "$c_user" /bin/sh -c "$c_first" ;;
	*) c_session sudo -n -H -u "$c_user" /bin/sh -c "$c_first" ;;
	esac
}

# Ends with the script's exit code, or with 125 if the guest did not tell it.
c_collect() {
	c_code=
	until [ -n "$c_code" ]; do
		read -r c_said || exit 125
		case $c_said in
		*concerto-ready) echo ready 1<>"$c_work/stop" ;;
		*"$c_mark"*) c_code=${c_said##*>} ;;
		esac
		# The guest's word must not reach arithmetic, where bash would run commands in it.
		case $c_code in *[!0-9]*) exit 125 ;; esac
	done
	c_receive "${c_work%/*}/$c_id.out" || exit 125
	c_tenths=50
	until [ $c_tenths -le 0 ] || cat "$c_work/log.old" "$c_work/log" 2>/dev/null | LC_ALL=C grep -F "$c_mark" >/dev/null; do
		c_nap
	done
	echo 1<>"$c_work/feed"
	exit $((c_code > 255 ? 128 + c_code % 128 : c_code))
}

c_start() { c_become <"$c_work/feed" | c_collect; }
