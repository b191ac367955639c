# Files pass between two accounts in one stream, each after a line with its mode and size.

# c_send FILE sends a directory as an archive.
c_send() {
	if [ -d "$1" ]; then
		(cd "$1" && umask 077 && tar -cf "$c_work/file.archive" .) && echo directory $(wc -c <"$c_work/file.archive") &&
			cat "$c_work/file.archive" && rm -f "$c_work/file.archive"
		return
	fi
	if [ -x "$1" ]; then c_mode=700; else c_mode=600; fi
	echo $c_mode $(wc -c <"$1") && cat "$1"
}

# c_receive FILE takes one file from the input, and not a byte more.
c_receive() {
	read -r c_mode c_size && mkdir -p "${1%/*}" && true >"$1" || return
	case $c_size in '' | *[!0-9]*) return 1 ;; esac
	c_left=$c_size
	while [ "$c_left" -gt 0 ]; do
		c_block=$((c_left < 65536 ? c_left : 65536)) c_before=$c_left
		c_said=$(c_fork; exec dd bs=$c_block count=$((c_left / c_block)) 2>&1 >>"$1") || { echo "$c_said" >&2; return 1; }
		c_left=$((c_size - $(wc -c <"$1")))
		[ "$c_left" != "$c_before" ] || return
	done
	case $c_mode in
	700) chmod 700 "$1" ;;
	directory) mv "$1" "$1.tar" && mkdir "$1" && (cd "$1" && umask 022 && tar -xof "$1.tar") && rm -f "$1.tar" ;;
	esac
}
