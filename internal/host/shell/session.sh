# Both replace the calling shell by a command in a session of its own.
# c_detach returns at once. It avoids "&", whose jobs ignore SIGINT and SIGQUIT
# and would pass that on to the action's daemons.
if command -v setsid >/dev/null 2>&1; then
	c_session() { exec setsid "$@"; }
	# The second setsid finds itself a group leader, so it forks.
	c_detach() { exec setsid setsid "$@"; }
else
	c_session() { exec perl -MPOSIX -e 'setsid; exec @ARGV' "$@"; }
	c_detach() { exec perl -MPOSIX -e 'exit if fork // die; setsid; exec @ARGV' "$@"; }
fi
