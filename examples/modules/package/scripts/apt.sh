eval "$(apt-config shell root Dir)"
policy=${root%/}/usr/sbin/policy-rc.d

# Packages ask this program before they start, restart or stop a service. For any other run of apt it
# answers as the host's own does, so it does no harm if a power cut leaves it there.
lend_policy() {
	[ -w "${policy%/*}" ] || return 0
	return_policy
	[ ! -e "$policy" ] || cp -Pp "$policy" "$policy.host"
	cat >"$policy.new" <<-'END'
		#!/bin/sh
		action=$(for word; do case $word in -*) ;; *) echo "$word" ;; esac; done | sed -n '2s/[()]//g; 2p')
		[ "$action" = "${CONCERTO_APT_ALLOWS-$action}" ] || exit 101
		[ ! -x "$0.host" ] || exec "$0.host" "$@"
	END
	chmod 755 "$policy.new"
	mv "$policy.new" "$policy"
}

return_policy() {
	grep -qs CONCERTO_APT_ALLOWS "$policy" || return 0
	if [ -e "$policy.host" ]; then mv "$policy.host" "$policy"; else rm "$policy"; fi
}

# apt_get ACTION ARGUMENT... runs apt-get, under which packages may do only ACTION to a service.
# apt waits only for dpkg's lock, and fails at once on those of its lists and its cache.
apt_get() (
	export CONCERTO_APT_ALLOWS="$1" LC_ALL=C
	shift
	deadline=$(($(date +%s) + 300))
	# A pipe would be held open by any daemon that the package starts.
	said=$(mktemp)
	trap 'return_policy; cat "$said" >&2; rm "$said"' EXIT
	lend_policy
	until apt-get -y -q -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@" 2>"$said"; do
		[ "$(date +%s)" -lt $deadline ] || exit 1
		if grep -q 'dpkg was interrupted' "$said"; then
			# This empties dpkg's journal even if a package cannot be configured yet, and apt then mends that one.
			dpkg --force-confold --configure -a || true
		else
			grep -q 'Could not get lock' "$said" || exit 1
		fi
		sleep 1
	done
)

# install_package ACTION: with --no-remove, a conflict is an error instead of the end of another package.
install_package() {
	! satisfied || return 0
	apt_get nothing update
	# apt would take any other name for a pattern, or install a package that provides it.
	if ! apt-cache show "$PARAM_PACKAGE" 2>/dev/null | grep -qxF "Package: $PARAM_PACKAGE"; then
		echo "apt has no package called $PARAM_PACKAGE. For a virtual package, name one of those that provide it." >&2
		exit 1
	fi
	apt_get "$1" install --no-install-recommends --no-remove --allow-downgrades "$PARAM_PACKAGE${PARAM_VERSION:+=$PARAM_VERSION}"
}
