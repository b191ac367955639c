#!/bin/sh
# Usage: packages.sh PACKAGE:PROGRAM...
# Installs the Debian packages that are missing, without starting or enabling their services.
# On other systems it only looks for the programs.
set -eu
PATH=$PATH:/usr/sbin:/sbin

has() { command -v "$1" >/dev/null 2>&1; }

missing=
for pair; do
	if has dpkg-query; then
		[ "$(dpkg-query -W -f '${db:Status-Status}' "${pair%:*}" 2>/dev/null)" = installed ] && continue
	elif has "${pair#*:}"; then
		continue
	fi
	missing="$missing ${pair%:*}"
done
[ -n "$missing" ] || exit 0

if ! has apt-get || { [ "$(id -u)" != 0 ] && ! has sudo; }; then
	echo "The tests need these packages (by their Debian names); please install them:$missing" >&2
	exit 1
fi
if [ "$(id -u)" != 0 ]; then
	echo "Using sudo to install:$missing" >&2
	exec sudo "$0" "$@"
fi

policy=/usr/sbin/policy-rc.d
if [ ! -e $policy ]; then
	trap 'rm -f $policy' EXIT
	trap 'exit 1' INT TERM
	printf '#!/bin/sh\nexit 101\n' >$policy
	chmod 755 $policy
fi
apt-get update -qq
# shellcheck disable=SC2086 # one word for each package
DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing

[ -d /run/systemd/system ] || exit 0
for package in $missing; do
	for unit in $(dpkg-query -L "$package" | grep -E '/systemd/system/(ssh|mariadb|haproxy|postgresql|pgbouncer|etcd)\.(service|socket)$'); do
		systemctl disable "${unit##*/}"
	done
done
