# Finds out what lies at a placed path. Its functions run in the subshell of f_at (store.sh).
#
# A listing has a line "TYPE MODE UID GID SUM NAME" for each entry, and a directory comes before what is in it.
# NAME begins with "./" and the path's last part. Byte 1 stands for a line break in it.

f_newline='
'
f_byte=$(printf '\001')
f_awk='function name(line) { return substr(line, index(line, " ./") + 1) }
function load(file, lines, order,   line, n) {
	while ((getline line <file) > 0) lines[order[++n] = name(line)] = line
	close(file)
	return n
}
'

f_die() {
	c_say "$f_path: $1" >&2
	exit 1
}

f_exists() { [ -e "$1" ] || [ -h "$1" ]; }
f_is_directory() { [ -d "$1" ] && [ ! -h "$1" ]; }
f_encode() { tr '\0\n' '\n\001'; }
f_decode() { tr '\n\001' '\0\n'; }

# f_save FILE fails on a full disk, which not every awk does.
f_save() { cat >"$1"; }

# f_next reads a name.
f_next() {
	IFS= read -r f_name || return
	case $f_name in *"$f_byte"*) f_name=$(c_say "$f_name/" | tr '\001' '\n') && f_name=${f_name%/} ;; esac
}

# f_stat FILE sets f_its_mode, f_its_uid and f_its_gid. It follows no link.
f_stat() {
	set -- $(stat "$f_stat_flag" "$f_stat_format" "$1")
	[ $# = 4 ] && f_its_mode=${2#0} f_its_uid=$3 f_its_gid=$4
}

# f_cd NAME PATH enters a directory, and makes sure that no link has led there.
f_cd() { cd -P "$1" && [ "${PWD%/}" = "$2" ]; }

# Whoever is root through sudo has no need to plant a link.
f_trusted() { f_stat "$1" && case " 0 $f_uid $f_caller " in *" $f_its_uid "*) ;; *) false ;; esac; }

# f_enter [make] enters the directory that holds the path, one part at a time. It fails if that is missing.
f_enter() {
	case $f_path in /*) cd / ;; *) cd -P . ;; esac
	f_rest=${f_path%"${f_it#./}"} f_hops=0
	while [ -n "$f_rest" ]; do
		f_part=${f_rest%%/*} f_rest=${f_rest#*/}
		case $f_part in
		'' | .) continue ;;
		..) cd -P .. && continue ;;
		esac
		if [ -h "./$f_part" ]; then
			f_trusted "./$f_part" && f_trusted . && case $f_its_mode in [1357]???) ;; *[2367]) false ;; esac ||
				f_die "another account could have planted the link ${PWD%/}/$f_part, so it is not followed"
			[ $((f_hops += 1)) -le 40 ] || f_die "its links form a loop"
			f_part=$(readlink "./$f_part" && echo /) || exit
			f_rest=${f_part%?/}/$f_rest
			case $f_rest in /*) cd / ;; esac
			continue
		fi
		if [ ! -d "./$f_part" ]; then
			[ $# = 1 ] || return
			(umask 022 && mkdir "./$f_part") || [ -d "./$f_part" ] || f_die "the directory ${PWD%/}/$f_part cannot be made"
		fi
		f_cd "./$f_part" "${PWD%/}/$f_part" || f_die "the directory $f_part cannot be entered"
	done
	f_base=${PWD%/}
}

# f_accounts OWNER GROUP sets f_owner and f_group to their numbers.
f_accounts() {
	f_owner=${1:-$f_uid} f_group=${2:-$f_gid}
	case $f_owner in *[!0-9]*) f_owner=$(id -u -- "$1" 2>/dev/null) || f_die "its owner is $1, and the host has no such account" ;; esac
	case $f_group in *[!0-9]*)
		f_group=$({ getent group "$2" || cat /etc/group; } 2>/dev/null | awk -F: 'BEGIN { g = ARGV[1]; ARGC = 1 } $1 == g { print $3; exit }' "$2")
		[ -n "$f_group" ] || f_die "its group is $2, and the host has no such group"
		;;
	esac
}

# f_sum FILE sets f_summed. The salt keeps a stored hash from being looked up.
f_sum() {
	f_summed=unreadable
	[ ! -r "$1" ] || f_summed=$({ c_print "$f_salt" && cat "$1"; } | $f_sha256)
	f_summed=${f_summed%% *}
}

# f_look LISTING LISTING writes what is there of their names to $f_t.now. $f_t.foreign is empty if there is nothing else.
f_look() {
	true >"$f_t.foreign" && true >"$f_t.now" || exit
	f_exists "$f_it" || return 0
	if f_is_directory "$f_it"; then
		f_look_inside "$@" || f_die "it cannot be listed"
		return
	fi
	f_stat "$f_it" || exit
	if [ -h "$f_it" ]; then
		f_summed=$(readlink "$f_it" | $f_sha256)
		set -- l 777 "${f_summed%% *}"
	elif [ -f "$f_it" ]; then
		f_sum "$f_it"
		set -- f "$f_its_mode" "$f_summed"
	else
		f_die "it is a device, a socket or a pipe"
	fi
	c_say "$1 $2 $f_its_uid $f_its_gid $3 $f_root" >"$f_t.now" || exit
}

f_look_inside() {
	find "$f_it" -print0 2>/dev/null | f_encode | awk "$f_awk"'BEGIN {
		load(ARGV[1], known); load(ARGV[2], known); foreign = ARGV[3]; ARGC = 1
	}
	$0 in known { print; next }
	{ print >foreign }' "$1" "$2" "$f_t.foreign" | f_save "$f_t.names" || return
	[ -s "$f_t.names" ] || return 0
	f_decode <"$f_t.names" | xargs -0 stat "$f_stat_flag" "$f_stat_format" >"$f_t.stats" || return
	f_of_type 8 | f_decode | xargs -0 $f_sha256 >"$f_t.sums" || return
	f_of_type a | while f_next; do readlink "$f_name" | $f_sha256; done >"$f_t.links" || return
	# The lines of sha256sum are told by their order, since each program has its own way with odd names.
	awk 'function sum(file, pattern,   line) {
		while ((getline line <file) > 0) if (line ~ pattern) { sub(/^\\/, "", line); return substr(line, 1, 64) }
		return "unreadable"
	}
	BEGIN { while ((getline entry <ARGV[1]) > 0 && (getline <ARGV[2]) > 0) {
		type = "?"; mode = $2 + 0; hash = "-"
		if ($1 ~ /^4/) { type = "d"; mode %= 2000 }
		if ($1 ~ /^8/) { type = "f"; hash = sum(ARGV[3], "^.?[0-9a-f]+  [.]/") }
		if ($1 ~ /^a/) { type = "l"; mode = 777; hash = sum(ARGV[4], ".") }
		print type, mode, $3, $4, hash, entry
	} }' "$f_t.names" "$f_t.stats" "$f_t.sums" "$f_t.links" | f_save "$f_t.now"
}

# f_of_type DIGIT prints the names whose raw mode begins with it.
f_of_type() {
	awk 'BEGIN { while ((getline entry <ARGV[1]) > 0 && (getline <ARGV[2]) > 0) if (index($1, ARGV[3]) == 1) print entry }' \
		"$f_t.names" "$f_t.stats" "$1"
}

# f_want SOURCE MODE PROGRAM_MODE DIRECTORY_MODE writes the listing that the source is to have at the path to $f_t.want.
f_want() {
	f_source=$1 f_mode=$2 f_program_mode=$3 f_directory_mode=$4
	if [ -d "$1" ]; then
		awk 'BEGIN {
			type["x"] = type["f"] = "f"; type["d"] = "d"; type["l"] = "l"
			mode["f"] = ARGV[2]; mode["x"] = ARGV[3]; mode["d"] = ARGV[4]; mode["l"] = 777
			while ((getline <ARGV[1]) > 0) print type[$1], mode[$1], ARGV[5], $2, ARGV[6] substr($0, length($2) + 5)
		}' "${1%/*}/.concerto-manifest" "$2" "$3" "$4" "$f_owner $f_group" "$f_root" | f_save "$f_t.want" && [ -s "$f_t.want" ] || exit
	else
		f_stat "$1" || exit
		case $f_its_mode in [1357]??) f_mode=$3 ;; esac
		f_sum "$1"
		c_say "f $f_mode $f_owner $f_group $f_summed $f_root" >"$f_t.want" || exit
	fi
}

# f_differences LISTING notes the first way in which $f_t.now falls short of it.
f_differences() {
	f_said=$(awk "$f_awk"'BEGIN {
		n = load(ARGV[1], goal, order); load(ARGV[2], now)
		for (i = 1; i <= n; i++) if (goal[order[i]] != now[order[i]]) {
			split(goal[order[i]], g, " "); split(now[order[i]], is, " ")
			print (is[1] == "" ? "missing" : g[1] g[5] != is[1] is[5] ? "content" : g[2] != is[2] ? "mode" : "owner")
			exit
		}
	}' "$1" "$f_t.now") || exit
	[ -z "$f_said" ] || f_note "$f_said"
}

# f_expect OWNER GROUP SOURCE MODE... compares the path with a source, and changes nothing.
f_expect() {
	f_t=$f_work/file.t f_salt=$f_new_salt
	f_enter && f_exists "$f_it" || { f_note missing; return; }
	f_accounts "$1" "$2"
	shift 2
	f_want "$@" && f_look "$f_t.want" /dev/null && f_differences "$f_t.want"
}

f_expect_any() { f_enter && f_exists "$f_it" || f_note missing; }

# f_compare OWNER GROUP HASH MODE PROGRAM_MODE needs no source. Only a directory needs what the store knows.
f_compare() {
	f_t=$f_work/file.t f_salt= f_version= f_was= f_written=
	f_enter && f_exists "$f_it" || { f_note missing; return; }
	! f_is_on_trial || { f_note content; return; }
	if f_is_directory "$f_it"; then
		[ ! -s "$f_book/version" ] || read -r f_version <"$f_book/version"
		[ "$f_version" = "$3" ] || { f_note content; return; }
		f_look "$f_book/ours" /dev/null && f_differences "$f_book/ours"
		return
	fi
	[ -f "$f_it" ] && [ ! -h "$f_it" ] || { f_note content; return; }
	f_accounts "$1" "$2"
	f_stat "$f_it" && f_sum "$f_it" || exit
	[ ! -s "$f_book/ours" ] || read -r f_said f_was f_said f_said f_written f_said <"$f_book/ours"
	case $f_was in "$4" | "$5") set -- "$1" "$2" "$3" "$f_was" "$f_was" ;; esac
	case "$f_summed $f_its_mode $f_its_uid $f_its_gid" in
	"$3 $4 $f_owner $f_group" | "$3 $5 $f_owner $f_group") ;;
	"$3 $4 "* | "$3 $5 "*) f_note owner ;;
	"$3 "*) f_note mode ;;
	*)
		[ -z "$f_written" ] || { read -r f_salt <"$f_book/salt" && f_sum "$f_it"; }
		if [ "$f_summed" = "$f_written" ]; then f_note unedited; else f_note content; fi
		;;
	esac
}
