# apt waits only for dpkg's lock, and fails at once on those of its lists and its cache.
patiently() (
	deadline=$(($(date +%s) + 300))
	said=$(mktemp)
	trap 'cat "$said" >&2; rm "$said"' EXIT
	until LC_ALL=C "$@" 2>"$said"; do
		grep -qE 'Could not get lock|lock.* by another process' "$said" && [ "$(date +%s)" -lt $deadline ] || exit 1
		sleep 1
	done
)

install_packages() (
	missing=
	for package; do
		dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed || missing="$missing $package"
	done
	[ -n "$missing" ] || exit 0
	# Neither a package's scripts nor needrestart may start or restart a service behind the plan's back.
	export DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1
	# This finishes an installation that was cut off. If it cannot, apt may, or else says why.
	patiently dpkg --force-confold --configure --pending || true
	patiently apt-get -q update
	patiently apt-get -yq -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold -o APT::Cmd::Pattern-Only=true \
		install --no-install-recommends --no-remove $missing
)

# The account reads its files through the group of its own name.
make_account() {
	getent group "$1" >/dev/null || groupadd --system "$1"
	getent passwd "$1" >/dev/null || useradd --system --gid "$1" --shell /usr/sbin/nologin --create-home --skel /dev/null --home-dir "/var/lib/$1" "$1"
	id -Gn "$1" | tr ' ' '\n' | grep -qx "$1" || usermod --append --groups "$1" "$1"
}
