# program COMMAND runs the module's Python program, on the interpreter that Patroni uses.
program() { as_owner env NODE_HOME="$home" /usr/bin/python3 -I -X utf8 - "$@" <"$PARAM_PROGRAM"; }

# holds QUESTION ends the script if the program cannot tell.
holds() {
	program "$1" && return
	[ $? = 4 ] || exit 1
	return 1
}
