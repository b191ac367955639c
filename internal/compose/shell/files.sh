# Brings a release's files into the project's directory. $books/written holds the sum of what was last put at each path,
# so that no file which someone else has made or edited is lost.

make_parent() { [ -d "${1%/*}" ] || mkdir -p "${1%/*}"; }

copy_to() { make_parent "$1/$2" && cp -p "$2" "$1/$2"; }

# Some versions of Compose want the env files of all services. Their text stays on their own hosts.
stub() { [ -e "$1" ] || { make_parent "$1" && (umask 077 && : >"$1"); }; }

# list_files BUNDLE PATHS writes BUNDLE/sums, and BUNDLE/others for directories and links.
list_files() {
	each "$2" find_synced "$1" >"$1/sums"
	: >>"$1/others"
}

find_synced() {
	bundle=$1 top=$2
	set --
	while IFS= read -r skip; do
		case $skip in "$top"/*) set -- "$@" -path "$(printf '%s\n' "$skip" | sed 's/[][*?]/\\&/g')" -prune -o ;; esac
	done <<-END
		$unsynced
	END
	find "$top" "$@" ! -type f -print >>"$bundle/others"
	find "$top" "$@" -type f -exec sha256sum {} +
}

# The project's own directory is made early, so that one counts as lacking while it has no file.
seed() {
	case $1 in
	*[!./]*)
		[ ! -e "$1" ] && [ ! -h "$1" ] || return 0
		make_parent "$1"
		rm -rf "$1.concerto-new"
		cp -RPp "$release/at/$1" "$1.concerto-new"
		mv "$1.concerto-new" "$1"
		;;
	*)
		[ -e "$books/seeding" ] || [ -z "$(find "$1/" ! -type d | head -n 1)" ] || return 0
		: >"$books/seeding"
		cp -RPp "$release/at/$1/." "$1"
		chmod 755 . "$1"
		rm "$books/seeding"
		;;
	esac
}

is_written() { grep -qxF "$1" "$books/written" 2>/dev/null; }

is_among() { case $newline$2$newline in *"$newline$1$newline"*) ;; *) return 1 ;; esac }

set_aside() {
	kept=$books/replaced/$(date +%Y%m%dT%H%M%S)$(printf '%s\n' "/$1" | sed 's,/\.\./,/up/,g')
	make_parent "$kept"
	mv "$1" "$kept"
	echo "$home/$1 was not as it was last deployed, and is kept as $kept."
}

# install_files BUNDLE
install_files() {
	from=$1/at
	while IFS= read -r path; do
		if [ -h "$from/$path" ]; then
			[ -h "$path" ] || [ ! -e "$path" ] || set_aside "$path"
			make_parent "$path" && rm -f "$path" && cp -P "$from/$path" "$path"
		elif [ ! -d "$path" ]; then
			[ ! -e "$path" ] || set_aside "$path"
			mkdir -p "$path"
		fi
	done <"$1/others"
	each "$(sha256sum -c "$1/sums" 2>/dev/null | sed -n 's/: FAILED[a-z ]*$//p')" put
	while IFS= read -r path; do
		path=${path#*  }
		if [ -x "$from/$path" ]; then
			[ -x "$path" ] || is_among "$path" "$writable" || chmod 755 "$path"
		else
			[ ! -x "$path" ] || is_among "$path" "$writable" || chmod a-x "$path"
		fi
	done <"$1/sums"
	write "$books/written" "$({ cat "$1/sums"; read_or_empty "$books/written"; } | awk '!seen[substr($0, 67)]++')"
}

put() {
	make_parent "$1"
	if [ -f "$1" ] && is_among "$1" "$writable" && ! is_new_here "$1"; then
		return
	elif [ -d "$1" ] || { [ -s "$1" ] && ! is_written "$(sha256sum "$1")"; }; then
		set_aside "$1"
	fi
	cp -p "$from/$1" "$1.concerto-new"
	mv -f "$1.concerto-new" "$1"
}

# is_new_here PATH holds if the release's file differs from an earlier one of ours.
is_new_here() {
	read_or_empty "$books/written" | cut -c67- | grep -qxF "$1" && ! is_written "$(cd "$release/at" && sha256sum "$1")"
}

# A file that the container may write to can be its database.
refuse_to_overwrite() {
	if [ -s "$1" ] && is_new_here "$1" && ! is_written "$(sha256sum "$1")" && ! cmp -s "$1" "$release/at/$1"; then
		fail "$1 has changed in the project, and also in $home on this host, where $service mounts it writable." \
			"Take your change back, or move the host's file away to let it be replaced."
	fi
}

# withdraw SUMS removes the files that no service has any more, unless they have been edited or may hold data.
withdraw() {
	each "$(for in_use in "$books"/services/*/current; do
		[ ! -e "$in_use" ] || cat "${in_use%/*}/releases/$(cat "$in_use")/sums"
	done | awk -v old="$1" '{ used[substr($0, 67)] } END { while ((getline <old) > 0) if (!(substr($0, 67) in used)) print substr($0, 67) }')" remove_file
}

remove_file() {
	if [ -f "$1" ] && ! is_among "$1" "$writable" && is_written "$(sha256sum "$1")"; then rm "$1"; fi
}

# show_newest leaves the newest Compose files in the directory, for those who run Compose there.
show_newest() {
	[ ! -e "$books/shown/sums" ] || install_files "$books/shown"
}
