# The locks that actions hold on a host. Only actions with locks load this file.
#
# Each action that holds or awaits locks has one entry, a file named concerto-lock.*:
#   STATE BOOT APPLY LOCK...   STATE is "holds" or "waits"
#   a description for people
#   PID BIRTH                  one line for each process that keeps the entry valid
# Entries lie directly in /tmp, since every account can add a file there and none
# can remove another's. An account that cannot write there uses its own directory.
# The caller sets c_root, c_boot, c_apply, c_locks, c_title and c_entry.

# c_stat PID sets c_birth to the start time of a process, which tells it from a
# later one with the same pid. It fails where /proc does not show the process.
c_stat() {
	{ read -r c_line <"/proc/$1/stat"; } 2>/dev/null || return
	set -f
	set -- ${c_line##*\) }
	set +f
	c_birth=${20}
	[ "$1" != Z ] || c_birth=ended
}

# c_lives PID BIRTH
c_lives() {
	case $1 in '' | 0* | *[!0-9]*) return 1 ;; esac
	if c_stat "$1"; then
		[ "$c_birth" = "$2" ]
	else
		c_line=$(export LC_ALL=C; kill -0 "$1" 2>&1) && return
		case $c_line in *"not permitted"*) ;; *) return 1 ;; esac
	fi
}

# c_announce STATE writes this shell's entry, and sets c_mine to its path.
c_announce() {
	c_stat $$ || c_birth=unknown
	for c_mine in "/tmp/$c_entry" "$c_root/$c_entry"; do
		(
			umask 022
			set -C
			printf '%s\n' "$1 $c_boot $c_apply $c_locks" "$c_title" "$$ $c_birth" >"$c_mine"
		) 2>/dev/null && return
		rm -f "$c_mine"
	done
	return 1
}

c_retract() { rm -f "/tmp/$c_entry" "$c_root/$c_entry"; }

# c_rival reads an entry. It succeeds if the entry is valid and names one of our
# locks. An entry that is only half written does not count: its writer sees ours.
c_rival() {
	read -r c_state c_since c_whose c_theirs && read -r c_who || return
	# An apply hands out the locks among its own actions itself.
	[ "$c_whose" != "$c_apply" ] || return
	c_shared=
	for c_one in $c_locks; do
		case " $c_theirs " in *" $c_one "*) c_shared=$c_one ;; esac
	done
	[ -n "$c_shared" ] || return
	c_whole=
	while read -r c_pid c_born; do
		[ "$c_since" = "$c_boot" ] && c_lives "$c_pid" "$c_born" && return
		c_whole=1
	done
	[ -z "$c_whole" ] || rm -f "$c_file"
	return 1
}

# c_rivals prints "STATE LOCK DESCRIPTION" for each rival, and fails if one holds a lock.
c_rivals() {
	c_busy=0
	for c_file in /tmp/concerto-lock.* "$c_root"/concerto-lock.*; do
		[ -f "$c_file" ] && [ ! -h "$c_file" ] && { c_rival <"$c_file"; } 2>/dev/null || continue
		printf '%s\n' "$c_state $c_shared $c_who"
		[ "$c_state" != holds ] || c_busy=1
	done
	return $c_busy
}

# c_take takes all the locks or none. It announces itself before it looks for
# others, so of two actions that race at most one goes on.
c_take() {
	c_announce holds && c_rivals >/dev/null && return
	c_retract
	return 1
}

# c_cosign keeps the locks held for as long as the calling subshell lives, even
# if the supervisor is killed. Only Linux tells a subshell its pid.
c_cosign() {
	{ read -r c_pid c_line </proc/self/stat; } 2>/dev/null && c_stat "$c_pid" && echo "$c_pid $c_birth" >>"$c_mine"
}
