# Where an account keeps its books on placed files, and how a command for one path is run.
# The caller sets f_work, a private directory, and f_new_salt.

f_begin() {
	f_uid=$(id -u) f_gid=$(id -g) f_caller= f_locks= f_boot=
	f_stat_flag=-c f_stat_format='%f %a %u %g' f_sha256=sha256sum
	if [ ! -d /proc/self ]; then
		f_stat_flag=-f f_stat_format='%Xp %Mp%Lp %u %g' f_sha256='shasum -a 256'
	else
		read -r f_boot </proc/sys/kernel/random/boot_id
	fi
	[ "$f_uid" != 0 ] || f_caller=${SUDO_UID-}
	f_store=/var/tmp/concerto-files.$f_uid
	if f_is_mine "$f_store" && [ ! -h "$f_store" ]; then
		:
	elif [ -n "${HOME-}" ] && f_is_mine "$HOME" && [ -w "$HOME" ]; then
		f_store=${HOME%/}/.concerto-files.$f_uid
	elif [ "$f_uid" = 0 ]; then
		f_store=~root/.concerto-files.0
	fi
}

f_is_mine() { [ -d "$1" ] && f_stat "$1/." && [ "$f_its_uid" = "$f_uid" ]; }

# f_locate KEY PATH
f_locate() {
	f_key=$1 f_path=$2
	case $2 in /*) ;; *) f_key=$1-$(c_say "$PWD" | $f_sha256 | cut -c 1-12) ;; esac
}

# f_lock KEY PATH keeps other actions from the path, until f_unlock or the end of this one.
f_lock() {
	f_locate "$@"
	f_tries=0
	until f_is_mine "$f_store" && [ ! -h "$f_store" ] && ln -s "$$.$f_boot" "$f_store/lock.$f_key" 2>/dev/null; do
		if f_said=$(readlink "$f_store/lock.$f_key"); then
			if [ "${f_said#*.}" = "$f_boot" ] && [ "${f_said%%.*}" != $$ ] && kill -0 "${f_said%%.*}" 2>/dev/null; then
				sleep 0.1 2>/dev/null || sleep 1
				continue
			fi
			rm -f "$f_store/lock.$f_key"
		fi
		if [ $((f_tries += 1)) -gt 20 ]; then
			c_say "$f_path: $f_store is another account's, or cannot be written; is that disk full?" >&2
			return 1
		fi
		mkdir -m 700 "$f_store" 2>/dev/null
	done
	f_locks="$f_locks $f_key"
}

f_unlock() {
	set --
	for f_key in $f_locks; do set -- "$@" "$f_store/lock.$f_key"; done
	f_locks=
	[ $# = 0 ] || { rm -f "$@"; rmdir "$f_store" 2>/dev/null; }
	return 0
}

f_is_on_trial() { [ -s "$f_book/back/change" ] && read -r f_said <"$f_book/back/change" && [ "${f_said%%.*}" = trial ]; }

# f_note WORD [PATH] tells the runner something about the placement at hand.
f_note() { [ -z "$f_work" ] || { c_say "$f_index $1 ${2-}" | tr '\n' '\001' && echo; } >>"$f_work/notes"; }

# f_at INDEX KEY PATH HOLDER CHANGE COMMAND... runs a command for one path. Its words wait until it has cleared up, since a
# full disk would have no room for them.
f_at() {
	f_words=$(
		c_fork
		exec 2>&1
		f_index=$1 f_holder=$4 f_change=$5 f_origin=
		f_locate "$2" "$3"
		shift 5
		export LC_ALL=C
		unset CDPATH
		umask 077
		f_it=./${f_path##*/} f_hidden=.concerto.$f_key f_book=$f_store/$f_key
		f_root=$f_it f_t=$f_book/t
		[ "${f_it#*"$f_newline"}" = "$f_it" ] || f_root=$(c_print "$f_it" | f_encode)
		"$@"
	)
	f_code=$? f_index=$1
	[ -z "$f_words" ] || c_say "$f_words"
	[ $f_code = 0 ] || { f_note failed; return 1; }
}
