# A directory that several accounts write to. Only Share loads this file, in a subshell.
# Whatever lies there may be another account's work, so nothing is followed, run or read without a bound.

# c_enter DIRECTORY CREATE fails with status 100 if there is no such directory.
c_enter() {
	umask 022
	[ -z "$2" ] || [ -d "$1" ] || mkdir -p "$1" || exit
	if [ ! -e "$1" ]; then
		# A parent that cannot be searched hides a directory that is there.
		c_above=$1
		until [ -e "$c_above" ] || [ "$c_above" = "${c_above%/*}" ]; do c_above=${c_above%/*}; done
		[ -x "${c_above:-/}" ] && exit 100
	fi
	[ -d "$1" ] && [ -r "$1" ] && cd "$1" 2>/dev/null || { echo "it is not a directory that this account can read"; exit 1; }
}

# c_refused NAME reports the first line of why an edit has failed.
c_refused() { c_say "$c_said" | { read -r c_line; c_say "!$1:$c_line"; }; }

# c_write NAME CONTENT WAY gives the file its name only when it is whole. WAY is "mv -f", or "ln" for a name that must be free.
c_write() {
	c_draft=draft.$c_token
	c_said=$(
		c_fork
		exec 2>&1
		[ ! -d "$1" ] || { echo "it is a directory"; exit 1; }
		set -C
		c_say "$2" >"$c_draft" && exec $3 "$c_draft" "$1"
	) || c_refused "$1"
	[ ! -e "$c_draft" ] || rm -f "$c_draft"
}

c_remove() { c_said=$(c_fork; exec rm -f "$1" 2>&1) || c_refused "$1"; }

# c_read COUNT BYTES NAME... prints the first names that exist, and then each line of the small, plain files after their name.
c_read() {
	c_count=$1 c_bytes=$2
	shift 2
	c_names=$(
		for c_name do
			case $c_name in (*[!A-Za-z0-9_.+-]*) continue ;; esac
			[ ! -e "$c_name" ] && [ ! -h "$c_name" ] || echo "$c_name"
		done | LC_ALL=C sort -u | head -n "$c_count"
	)
	[ -n "$c_names" ] || return 0
	echo "$c_names"
	LC_ALL=C find $c_names -prune -type f -size "-${c_bytes}c" -exec grep '' /dev/null {} + 2>/dev/null
	return 0
}
