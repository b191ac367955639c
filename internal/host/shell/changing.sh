# Makes a placed path match a listing. All that can fail for lack of room comes first, in a stage on the same disk.
# Then a file, a new directory, or a directory that is all ours and in nobody's use changes by one rename.
# In any other directory each file does, since a swap would cut a running program off from what it keeps there.

# f_plan GOAL WANT OURS ONLY writes "TAG NAME" lines to $f_t.plan. Entries of WANT come from the source, and the rest of
# GOAL from $f_spare. If ONLY is a plan, nothing changes that it has not changed.
f_plan() {
	awk "$f_awk"'function say(tag, text) { print tag, text; tags[tag] }
	function differs(e) { return now[e] != goal[e] && (ARGV[5] == "" || e in only) }
	BEGIN {
		goals = load(ARGV[1], goal, goalOrder); nows = load(ARGV[2], now, nowOrder); load(ARGV[3], want)
		while ((getline <ARGV[4]) > 0) { ours[name($0)]; written[$5 name($0)] }
		if (ARGV[5] != "") while ((getline <ARGV[5]) > 0) if ($1 == "change") only[name($0)]
		root = ARGV[6]; whole = want[root] ~ /^d/ && now[root] !~ /^d/
		if (goal[root] ~ /^d/ && now[root] ~ /^d/) say("stays", root)
		for (i = 1; i <= nows; i++) {
			e = nowOrder[i]; split(now[e], is, " "); split(goal[e], g, " ")
			stranger = ARGV[7] == "adopt" || ARGV[7] == "new" && !(e in ours)
			if (stranger) say("original", now[e])
			if (stranger && is[1] != "d") say("stranger", e)
			if (!differs(e)) continue
			if (goal[e] == "") { say("change", e); changes++ }
			if (is[1] == "d") continue
			say("save", e)
			if (!stranger && !((is[5] e) in written) && is[5] != g[5]) { say("edited", e); say("sum", is[5]) }
			if (goal[e] == "" || g[1] == "d") say("rm", e)
		}
		for (i = nows; i > 0; i--) {
			e = nowOrder[i]
			if (differs(e) && now[e] ~ /^d/ && goal[e] !~ /^d/) say("rmdir", e)
		}
		if (whole) { say("whole", root); say("mv", root) }
		for (i = 1; i <= goals; i++) {
			e = goalOrder[i]; split(goal[e], g, " ")
			if (!differs(e)) continue
			say("change", e); changes++
			if (whole) continue
			if (g[1] == "d") say("dir", g[2] " " g[3] ":" g[4] " " e)
			else { say(want[e] != "" ? "fetch" : "revive", e); say("mv", e) }
		}
		line = changes > 1 ? "end many" : "end"
		for (tag in tags) line = line " " tag
		print line
	}' "$1" "$f_t.now" "$2" "$3" "$4" "$f_root" "$f_origin" | f_save "$f_t.plan" && f_tags="$(tail -n 1 "$f_t.plan") " && f_has end || exit
}

f_has() { case " $f_tags" in *" $1 "*) ;; *) false ;; esac; }

# f_each TAG COMMAND calls the command with the names that have the tag, one directory at a time. That is $f_in.
f_each() {
	! f_has "$1" || sed -n "s/^$1 //p" "$f_t.plan" | (
		c_fork
		f_do=$2 f_in=
		set --
		while f_next; do
			if [ $# -ge 200 ] || [ "${f_name%/*}" != "$f_in" ]; then
				[ $# = 0 ] || "$f_do" "$@" </dev/null || exit
				set --
				f_in=${f_name%/*}
			fi
			set -- "$@" "./${f_name##*/}"
		done
		"$f_do" "$@" </dev/null
	)
}

f_there() { f_cd "$f_at${f_in#.}/" "$f_at${f_in#.}"; }

# f_clone DIRECTORY FILE... links where it can, which needs no room.
f_clone() {
	f_into=$1
	shift
	cp -al "$@" "$f_into/" 2>/dev/null && return
	for f_one do rm -f "$f_into/${f_one##*/}"; done
	cp -a "$@" "$f_into/"
}

f_link_out() { f_there && mkdir -p "$f_out/$f_in" && f_clone "$f_out/$f_in" "$@"; }
f_copy_out() { f_there && mkdir -p "$f_out/$f_in" && (cd "$f_out/$f_in" && rm -rf "$@") && cp -a "$@" "$f_out/$f_in/"; }
f_rm() { f_there && rm -f "$@"; }
f_rmdir() { f_there && { rmdir "$@" 2>/dev/null || :; }; }

f_fetch() {
	for f_one do shift && set -- "$@" "$f_source${f_in#"$f_it"}/$f_one"; done
	mkdir -p "new/$f_in" && cp -RP "$@" "new/$f_in/"
}

f_revive() {
	for f_one do shift && set -- "$@" "$f_spare/$f_in/$f_one"; done
	mkdir -p "new/$f_in" && f_clone "new/$f_in" "$@"
}

f_mv() {
	f_there || return
	for f_one do
		! f_is_directory "$f_one" || f_die "$PWD/${f_one#./} is a directory that holds other files"
		shift && set -- "$@" "$f_stage/new/$f_in/$f_one"
	done
	mv -f "$@" .
}

f_directories() {
	! f_has dir || sed -n 's/^dir //p' "$f_t.plan" | (
		c_fork
		while f_next; do
			f_one=./${f_name#* ./} f_who=${f_name#* }
			f_in=${f_one%/*} f_one=./${f_one##*/}
			f_there && { [ -d "$f_one" ] || mkdir "$f_one"; } && f_cd "$f_one" "${PWD%/}/${f_one#./}" &&
				chown "${f_who%% *}" . && chmod "${f_name%% *}" . || exit
		done
	)
}

# f_open_stage DIRECTORY makes the stage there, and enters it.
f_open_stage() {
	f_stage=$1/$f_hidden
	f_cd "$1/" "$1" && mkdir "./$f_hidden" "./$f_hidden/new" && f_cd "./$f_hidden" "$f_stage" && f_stat . && [ "$f_its_uid" = "$f_uid" ]
}

f_in_use() {
	ls -l /proc/[0-9]*/cwd 2>/dev/null | grep -qF " -> $f_whole" || grep -qsF "$f_whole " /proc/[0-9]*/mountinfo
}

# f_prepare fills the stage. It sets f_at to the directory in which the changes are to be made.
f_prepare() {
	f_at=$f_base f_whole=$f_base/${f_it#./} f_stage=
	if f_has stays && f_has many && [ ! -s "$f_t.foreign" ] && [ -w . ] && ! f_in_use &&
		f_open_stage "$f_base" && mkdir copy && cp -al "../$f_it" copy/ 2>/dev/null; then
		f_at=$f_stage/copy
	elif f_has mv; then
		[ -z "$f_stage" ] || rm -rf "$f_stage"
		if f_has stays; then f_open_stage "$f_whole"; else f_open_stage "$f_base"; fi || return
	fi
	if f_has whole; then
		(umask 022 && cp -RP "$f_source" "new/$f_it") && f_permit
	elif f_has fetch && [ -d "$f_source" ]; then
		f_each fetch f_fetch && f_permit
	elif f_has fetch; then
		cat "$f_source" >"new/$f_it" && chown "$f_owner:$f_group" "new/$f_it" && chmod "$f_mode" "new/$f_it" && f_flush "new/$f_it"
	fi && f_each revive f_revive
}

# f_permit touches only what the copy has not got right, since each change is one more write to flush. The stage hides it all until then.
f_permit() {
	f_stat "new/$f_it" || return
	[ "$f_its_uid:$f_its_gid" = "$f_owner:$f_group" ] || chown -hR "$f_owner:$f_group" "new/$f_it" || return
	find "new/$f_it" \
		-type d ! -perm "$f_directory_mode" -exec chmod "$f_directory_mode" {} + -o \
		-type f -perm -100 ! -perm "$f_program_mode" -exec chmod "$f_program_mode" {} + -o \
		-type f ! -perm -100 ! -perm "$f_mode" -exec chmod "$f_mode" {} + || return
	if f_has many; then f_flush -f new; else f_flush "new/$(sed -n 's/^fetch //p' "$f_t.plan")"; fi
}

# Without this, a power cut could leave the new name on an empty file. Not every sync takes arguments.
f_flush() { sync "$@" 2>/dev/null || :; }

f_commit() {
	f_each rm f_rm && f_each rmdir f_rmdir && f_directories && f_each mv f_mv || return
	[ "$f_at" != "$f_base" ] || return 0
	f_cd "$f_stage" "$f_stage" || return
	f_exchange "copy/$f_it" "../$f_it" 2>/dev/null || { mv "../$f_it" old && mv "copy/$f_it" ..; }
}

# f_exchange swaps two names at once. Before coreutils 9.5, only renameat2 by its number does that.
f_exchange() {
	mv --exchange -T "$1" "$2" && return
	case $(uname -sm) in
	"Linux x86_64") set -- 316 "$@" ;;
	"Linux aarch64") set -- 276 "$@" ;;
	*) return 1 ;;
	esac
	perl -e 'exit !!syscall($ARGV[0] + 0, -100, $ARGV[1], -100, $ARGV[2], 2)' "$@"
}

# f_clear_stage also ends a swap that was cut off between its two renames.
f_clear_stage() {
	cd -P "$f_base/" || return
	if f_exists "./$f_hidden"; then
		f_exists "$f_it" || [ ! -d "./$f_hidden/old" ] || ! f_trusted "./$f_hidden" || mv "./$f_hidden/old" "$f_it" || return
		rm -rf "./$f_hidden" || return
	fi
	! f_is_directory "$f_it" || ! f_exists "$f_it/$f_hidden" || (f_cd "$f_it" "$f_base/${f_it#./}" && rm -rf "./$f_hidden")
}
