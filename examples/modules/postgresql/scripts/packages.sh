# need PACKAGE... installs those that the host lacks. They start no service of their own, now or at boot, and restart none.
need() {
	missing=$(for package; do dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || echo "$package"; done | xargs)
	[ -n "$missing" ] || return 0
	[ "$(id -u)" = 0 ] || fail "This host lacks these packages, and it takes root to install them: $missing."
	(
		umask 022
		export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 SYSTEMD_OFFLINE=1 PATH="$PATH:/usr/sbin:/sbin"
		for package in $missing; do
			case $package in patroni | etcd-server) [ ! -d /run/systemd/system ] || systemctl mask "${package%-server}.service" ;; esac
		done
		# apt fails at once if another holds the lock on its lists.
		tries=12
		until apt-get -q update; do
			[ $((tries -= 1)) -gt 0 ]
			sleep 5
		done
		apt-get -y -q -o DPkg::Lock::Timeout=300 install --no-install-recommends --no-remove --no-upgrade $missing
	)
}

need_node_packages() { need python3-etcd patroni pgbackrest openssl; }
