# A server lives in $home and runs as $owner: under systemd if the action is root and the host has it, and otherwise as a detached process.
# Each module that runs a server has the same copy of this file.

unit=concerto-$CONCERTO_INSTANCE
[ "$home" = "/var/lib/concerto/$CONCERTO_INSTANCE" ] || unit=$unit-$(printf %s "$home" | cksum | cut -d ' ' -f 1)
unit=$unit.service
unit_file=/etc/systemd/system/$unit

# $become holds the words that run a program as the server's account. Only root needs any.
runs_as=$(id -u) become=
if [ "$runs_as" = 0 ] && uid=$(id -u -- "$owner" 2>/dev/null) && gid=$(id -g -- "$owner"); then
	become="setpriv --reuid=$uid --regid=$gid --init-groups --"
fi

supervised() { [ "$runs_as" = 0 ] && [ -d /run/systemd/system ]; }

expect_account() { [ "$runs_as" != 0 ] || [ -n "$become" ] || fail "This host has no account $owner."; }

as_owner() { expect_account && HOME=$home $become "$@"; }

# write FILE replaces a file of the server's with standard input, all at once.
write() { as_owner sh -ec 'umask 077; cat >"$1.new"; sync "$1.new"; mv "$1.new" "$1"' sh "$1"; }

quote() { for word; do printf " '%s'" "$(printf %s "$word" | sed "s/'/'\\\\''/g")"; done; }

ended() { [ ! -d "/proc/$server" ]; }

has_unit() { supervised && [ -e "$unit_file" ]; }

# halt stops the unit, if there is one. It still starts at boot.
halt() { ! has_unit || systemctl stop "$@" "$unit"; }

retire() {
	if has_unit; then
		systemctl --quiet disable --now "$unit"
		rm "$unit_file"
		systemctl daemon-reload
	fi
	rm -f "$home/unit" "$home"/once.*
}

# A restart leaves the unit enabled, so that a power cut in the middle of it does not leave the server down.
retire_unless_headed_for() { case " $* " in *" ${CONCERTO_GOAL:-nowhere} "*) ;; *) retire ;; esac }

expect_unit() {
	supervised && [ -e "$home/unit" ] || return 0
	cmp -s "$home/unit" "$unit_file" || fail "$unit_file has been edited or removed."
	systemctl --quiet is-enabled "$unit" || fail "$unit is disabled, so it would not start at boot."
	systemctl --quiet is-active "$unit" || fail "$unit is not active; see $log."
}

# expect_free ADDRESS PORT... fails if another process could answer there in the server's place.
expect_free() {
	perl -MIO::Socket::IP -e '$address = shift =~ s/^[*]?$/0.0.0.0/r; for (@ARGV) {
		IO::Socket::IP->new(LocalHost => $address, LocalPort => $_, ReuseAddr => 1, Listen => 1) or die "The server cannot listen on $address, port $_: $@.\n"
	}' -- "$@" || exit 1
}
