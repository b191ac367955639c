export DEBIAN_FRONTEND=noninteractive
PATH=$PATH:/usr/sbin:/sbin

# Prints nothing unless the package is installed.
installed_version() {
	dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$PARAM_PACKAGE" 2>/dev/null | sed -n 's/^installed //p'
}

satisfied() {
	version=$(installed_version)
	[ -n "$version" ] && [ "$version" = "${PARAM_VERSION:-$version}" ]
}

# apt waits only for dpkg's lock, and fails at once on those of its lists and its cache.
apt_get() (
	deadline=$(($(date +%s) + 300))
	# A pipe would be held open by any daemon that the package starts.
	said=$(mktemp)
	trap 'cat "$said" >&2; rm "$said"' EXIT
	until LC_ALL=C apt-get -y -q -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold "$@" 2>"$said"; do
		grep -q 'Could not get lock' "$said" && [ "$(date +%s)" -lt $deadline ] || exit 1
		sleep 1
	done
)

# With --no-remove, a conflict is an error instead of the end of another package.
install_package() {
	! satisfied || return 0
	apt_get update
	apt_get install --no-install-recommends --no-remove --allow-downgrades "$PARAM_PACKAGE${PARAM_VERSION:+=$PARAM_VERSION}"
}
