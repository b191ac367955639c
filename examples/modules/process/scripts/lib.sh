case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac

# With its boot and start time, a number names one process for good. A zombie has none.
identity() {
	awk -v boot="$(cat /proc/sys/kernel/random/boot_id)" \
		'{ sub(/.*\) /, ""); if ($1 != "Z") print boot, $20 }' "/proc/$1/stat" 2>/dev/null
}

running() { [ -s "$home/pid" ] && read -r pid born <"$home/pid" && [ -n "$born" ] && [ "$(identity "$pid")" = "$born" ]; }

# Prints the processes of the command's session, also when the first of them has ended.
# Its number passes to no other process while any of them is left.
session() {
	[ -s "$home/pid" ] && read -r pid boot _ <"$home/pid" && [ "$boot" = "$(cat /proc/sys/kernel/random/boot_id)" ] || return 0
	running || [ -z "$(identity "$pid")" ] || return 0
	cat /proc/[0-9]*/stat 2>/dev/null | awk -v session="$pid" '{ id = $1; sub(/.*\) /, "") } $4 == session && $1 != "Z" { print id }'
}

# The shell of a command without exec ends at once, while its children still finish their work.
stop_process() {
	left=$(session)
	[ -z "$left" ] || kill -s TERM $left 2>/dev/null || true
	deadline=$(($(date +%s) + PARAM_STOP_SECONDS))
	while left=$(session) && [ -n "$left" ]; do
		[ "$(date +%s)" -le $deadline ] || kill -s KILL $left 2>/dev/null || true
		sleep 0.05
	done
}

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}
