# Makes shells and login environments alike. Every other file comes after this one.

# TMOUT would end each "read" that waits.
unset TMOUT
# Behind sudo, the locale of firstLine in source.go has to be set again.
[ -z "${YASH_VERSION-}" ] || export LC_ALL=C.UTF-8

# c_print TEXT writes text as it is. Where printf is a program, its command line would show secrets.
case ${KSH_VERSION-}${POSH_VERSION:+posh} in
*MIRBSD*) c_print() { print -rn -- "$1"; } ;;
posh)
	c_print() {
		c_text=$1
		while [ -n "$c_text" ]; do
			case $c_text in
			-*) c_piece='\0055' c_text=${c_text#?} ;;
			\\*) c_piece='\\' c_text=${c_text#?} ;;
			*) c_piece=${c_text%%\\*} && c_text=${c_text#"$c_piece"} ;;
			esac
			echo -n "$c_piece" || return
		done
	}
	;;
*) c_print() { printf '%s' "$1"; } ;;
esac
c_say() { c_print "$1" && echo; }

# ksh93 gives a subshell a process of its own only when it sets a limit. Without one, a
# redirection inside "$(...)" can make it write zeros to that file without end.
case ${KSH_VERSION-} in
Version*) c_fork() { ulimit -S -c 0; } ;;
*) c_fork() { :; } ;;
esac

# Both replace the calling shell by a command in a session of its own.
# c_detach returns at once. It avoids "&", whose jobs ignore SIGINT and SIGQUIT
# and would pass that on to the action's daemons. mksh passes on only the descriptors that a command names.
if command -v setsid >/dev/null; then
	c_session() { exec setsid "$@"; }
	# The second setsid finds itself a group leader, so it forks.
	c_detach() { exec setsid setsid "$@" 3>&3 4>&4; }
else
	c_session() { exec perl -MPOSIX -e 'setsid; exec @ARGV' "$@"; }
	c_detach() { exec perl -MPOSIX -e 'exit if fork // die; setsid; exec @ARGV' "$@" 3>&3 4>&4; }
fi
