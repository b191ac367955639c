# The copies of uploaded directories. Each lies in upload.HASH beside its manifest, and shares unchanged files with the last.

# c_intact DIRECTORY sets c_tree to a copy in it, unless something has been edited since it came.
c_intact() {
	[ -f "$1/.concerto-manifest" ] || return
	for c_tree in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		[ -d "$c_tree" ] || continue
		[ -z "$(find "$c_tree" -newer "$1/.concerto-manifest" 2>&1 | head -n 1)" ]
		return
	done
	return 1
}

c_clone() { cp -al "$1" "$2" 2>/dev/null || { rm -rf "$2" && cp -a "$1" "$2"; }; }

# c_install DRAFT PATH gives the draft's "tree" and "manifest" their names, all at once.
c_install() {
	mkdir -m 700 "$1/entry" && mv "$1/tree" "$1/entry/${2##*/}" && mv "$1/manifest" "$1/entry/.concerto-manifest" &&
		touch "$1/entry/.concerto-manifest" && { [ ! -e "${2%/*}" ] || mv "${2%/*}" "$1/edited"; } && mv "$1/entry" "${2%/*}"
}

# c_reuse_tree PATH HASH is c_reuse for a directory.
c_reuse_tree() {
	for c_entry in "${1%/*}" "$c_root"/spaces/*/"upload.$2"; do
		c_intact "$c_entry" || continue
		[ "$c_entry" != "${1%/*}" ] || [ ! -d "$1" ] || return 0
		c_draft=${1%/*/*}/work.$2
		rm -rf "$c_draft" && mkdir -p "$c_draft" && c_clone "$c_tree" "$c_draft/tree" || return
		if [ "$c_entry" = "${1%/*}" ]; then
			mv "$c_draft/tree" "$1" && touch "$c_entry/.concerto-manifest"
		else
			cp "$c_entry/.concerto-manifest" "$c_draft/manifest" && c_install "$c_draft" "$1"
		fi
		c_status=$?
		rm -rf "$c_draft"
		return $c_status
	done
	return 1
}

# c_receive_tree MARK BASE DRAFT PATH prints the manifest of the base, and then reads a gzipped archive: "new" has the entries
# that differ, "gone" the names to remove first, and "whole" comes last.
c_receive_tree() {
	exec 2>&1
	umask 077
	export LC_ALL=C
	c_draft=$3 c_cloning=
	mkdir -p "$3"
	trap 'cd / && rm -rf "$c_draft"' EXIT
	trap exit HUP PIPE TERM
	umask 022
	echo "$1"
	if c_intact "$2" && cat "$2/.concerto-manifest"; then
		c_clone "$c_tree" "$3/tree" >/dev/null 2>&1 &
		c_cloning=$!
	fi
	echo "$1"
	if cd "$3" && gzip -dc | tar -xmof - && [ -e whole ] && c_merge && c_install "$3" "$4"; then
		echo "$1 stored"
	else
		cat >/dev/null
		echo "$1 failed"
	fi
}

c_merge() {
	[ -n "$c_cloning" ] || { mv new tree; return; }
	wait $c_cloning || return
	[ ! -s gone ] || (cd tree && xargs -0 rm -rf <../gone) || return
	[ ! -d new ] || cp -al new/. tree/ 2>/dev/null || cp -af new/. tree/
}
