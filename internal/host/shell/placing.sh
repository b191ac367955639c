# Keeps files at their paths, as the account that runs the action. placement.go writes the calls.
#
# The account's store has a book for each path:
#   ours              the listing of what was written; while that changes, of both versions
#   version           the hash of a directory that is there whole
#   holder.*          who wants the file; leaving.* for one that is about to let go
#   original[.list]   what was there before the first write
#   back/             what was there before the change that back/change names
# kept/ in the store has the latest edited copies of each path.

# f_open [make] enters the path's directory, and clears what an earlier change has left. A trial that was cut off is taken back.
f_open() {
	f_salt=
	[ ! -s "$f_book/salt" ] || read -r f_salt <"$f_book/salt"
	[ -n "$f_salt" ] || { f_salt=$f_new_salt && echo "$f_salt" >"$f_book/salt"; } || exit
	f_enter "$@" || return
	f_clear_stage || exit
	! f_is_on_trial || f_put_back || exit
}

# f_own LISTING... replaces the listing of what is ours.
f_own() { cat "$@" >"$f_t.ours" && mv -f "$f_t.ours" "$f_book/ours"; }

# f_survey plans the way to $f_t.want. What that drops of ours gives way to its original.
f_survey() {
	f_goal=$f_t.want f_spare=$f_book/original f_ours=$f_book/ours
	[ -e "$f_ours" ] || f_ours=/dev/null
	if [ -s "$f_book/original.list" ]; then
		f_goal=$f_t.goal
		awk "$f_awk"'function add(e, line,   parent) {
			if (e in goal) return
			parent = e; sub(/\/[^\/]*$/, "", parent)
			if (parent != ".") add(parent, parent in original ? original[parent] : ours[parent])
			if (parent == "." || goal[parent] ~ /^d/) print goal[e] = line
		}
		BEGIN {
			wants = load(ARGV[1], goal, wantOrder); load(ARGV[2], ours); originals = load(ARGV[3], original, order)
			for (i = 1; i <= wants; i++) print goal[wantOrder[i]]
			for (i = 1; i <= originals; i++) if (order[i] in ours) add(order[i], original[order[i]])
		}' "$f_t.want" "$f_ours" "$f_book/original.list" | f_save "$f_goal" || exit
	fi
	f_look "$f_ours" "$f_goal"
	f_plan "$f_goal" "$f_t.want" "$f_ours" ''
}

f_keep_edited() {
	f_has edited || return 0
	f_said=$(grep '^sum ' "$f_t.plan" | $f_sha256 | cut -c 1-12)
	f_out=$f_store/kept/$f_key/$f_said
	f_each edited f_copy_out && touch "$f_out" || return
	f_note kept "$f_out/${f_it#./}"
	c_say "[$f_path had been edited, and is kept as $f_out/${f_it#./}]"
	(cd "$f_store/kept/$f_key" && ls -t | sed 1,5d | xargs rm -rf)
}

# f_become VERSION makes the path match $f_t.want, and keeps the way back.
f_become() {
	f_survey
	if f_has change && f_is_ours_to_undo; then
		f_put_back && f_survey || exit
	fi
	if f_has original; then
		f_at=$f_base f_out=$f_book/original
		f_each stranger f_copy_out && { [ ! -e "$f_book/original.list" ] || cat "$f_book/original.list"; sed -n 's/^original //p' "$f_t.plan"; } |
			f_save "$f_t.list" && mv -f "$f_t.list" "$f_book/original.list" || f_die "what is there cannot be kept"
	fi
	if f_has change; then
		f_at=$f_base f_out=$f_book/back/files
		[ "$f_edits" = drop ] || f_keep_edited || f_die "the edited copy cannot be kept"
		rm -rf "$f_book/back" && mkdir "$f_book/back" && f_each save f_link_out && cat "$f_ours" >"$f_book/back/ours" &&
			cp "$f_t.now" "$f_t.plan" "$f_book/back/" && { [ ! -e "$f_book/version" ] || cp "$f_book/version" "$f_book/back/"; } &&
			f_prepare && echo "$f_change" >"$f_book/back/change" && f_own "$f_ours" "$f_t.want" && f_commit
		f_code=$?
		f_clear_stage && [ $f_code = 0 ] || f_die "it cannot be written"
	fi
	mv -f "$f_t.want" "$f_book/ours" && echo "$1" >"$f_book/version" && rm -f "$f_t".*
}

# f_put ORIGIN EDITS WHEN VERSION OWNER GROUP SOURCE MODE... ORIGIN says whose an unknown file is: "new" for somebody else's, "ours", or
# "adopt" for somebody else's even if it is known. EDITS is "keep" or "drop", and WHEN is "always" or "missing".
f_put() {
	f_origin=$1 f_edits=$2 f_when=$3 f_version=$4
	f_accounts "$5" "$6"
	shift 6
	[ "$f_origin" != ours ] || [ ! -e "$f_book/ours" ] || f_origin=new
	[ -d "$f_book" ] || mkdir "$f_book" || exit
	[ ! -e "$f_book/leaving.$f_holder" ] || rm -f "$f_book/leaving.$f_holder"
	echo >"$f_book/holder.$f_holder" && f_open make || exit
	if [ "$f_when" = missing ] && f_exists "$f_it"; then
		[ "$f_origin" = adopt ] || return 0
		# What is there stays as it is, and is now both the original and ours.
		f_want "$@" && f_look "$f_t.want" /dev/null && cp "$f_t.now" "$f_t.want" || exit
		f_become "$f_version"
		return
	fi
	[ -d "$1" ] || ! f_is_directory "$f_it" || grep -qs '^d' "$f_book/ours" || f_die "it is a directory; give the path of the file itself"
	f_want "$@"
	f_become "$f_version"
}

f_is_ours_to_undo() { [ -s "$f_book/back/change" ] && read -r f_said <"$f_book/back/change" && [ "$f_said" = "$f_change" ]; }

f_put_back() {
	(
		c_fork
		f_spare=$f_book/back/files f_origin=
		f_look "$f_book/back/t.plan" "$f_book/back/t.now"
		f_plan "$f_book/back/t.now" /dev/null /dev/null "$f_book/back/t.plan"
		f_prepare && f_commit
		f_code=$?
		f_clear_stage && [ $f_code = 0 ] || f_die "its previous version cannot be put back"
	) || return
	if [ -e "$f_book/back/version" ]; then cp "$f_book/back/version" "$f_book/"; else rm -f "$f_book/version"; fi &&
		f_own "$f_book/back/ours" && rm -f "$f_book/back/change" && rm -rf "$f_book/back"
}

# f_restore undoes the change at hand, if that is the last that was made.
f_restore() {
	[ ! -e "$f_book/leaving.$f_holder" ] || mv -f "$f_book/leaving.$f_holder" "$f_book/holder.$f_holder"
	if ! f_is_ours_to_undo; then
		# A change that was killed early has left only its stage.
		! f_enter || f_clear_stage
		return
	fi
	f_open make && { ! f_is_ours_to_undo || f_put_back; } && rm -f "$f_t".*
}

# f_confirm drops the way back.
f_confirm() { ! f_is_ours_to_undo || rm -rf "$f_book/back"; }

f_is_held() { set -- "$f_book/$1".* && [ -e "$1" ]; }

# f_vacate EDITS takes the file away, unless another instance holds it.
f_vacate() {
	f_edits=$1
	[ ! -e "$f_book/holder.$f_holder" ] || mv -f "$f_book/holder.$f_holder" "$f_book/leaving.$f_holder" || exit
	[ -s "$f_book/ours" ] || f_is_on_trial || return 0
	f_open && ! f_is_held holder || return 0
	true >"$f_t.want" && f_become ''
}

# f_release EDITS also closes the book. Without one, nothing is known to be ours.
f_release() {
	[ -d "$f_book" ] || return 0
	(c_fork; f_vacate "$1") && rm -f "$f_book/leaving.$f_holder" || exit
	f_is_held holder || f_is_held leaving || rm -rf "$f_book"
}
