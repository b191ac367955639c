#!/bin/sh
# Builds the root file system of the test machines in $1. Run it as root, in a mount and a process namespace of its own.
set -eu
root=$1
# Installed, and not enabled.
services='nginx haproxy redis-server postgresql pgbouncer patroni etcd-server mariadb-server'
tools='systemd systemd-sysv dbus libpam-systemd openssh-server sudo curl procps iproute2 nftables openssl rsync python3
  etcd-client galera-4 mariadb-backup python3-etcd pgbackrest
  podman crun netavark aardvark-dns iptables busybox-static'
# Not installed. The machines reach no mirror, so these wait in a repository on their disk.
installable='memcached needrestart docker-registry docker.io'

debootstrap --variant=minbase --include=eatmydata bookworm "$root"
mount -t proc proc "$root/proc"
printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
chmod +x "$root/usr/sbin/policy-rc.d"
mkdir -p "$root/etc/postgresql-common" "$root/srv/packages/partial"
echo 'create_main_cluster = false' >"$root/etc/postgresql-common/createcluster.conf"

chroot "$root" env -u TMPDIR DEBIAN_FRONTEND=noninteractive LC_ALL=C eatmydata sh -eus "$services $tools" "$installable" <<'INSIDE'
apt-get install -yq --no-install-recommends -o Dpkg::Options::=--force-confold $1 </dev/null
systemctl disable nginx haproxy redis-server postgresql pgbouncer patroni etcd mariadb
systemctl disable podman.service podman.socket podman-auto-update.service podman-auto-update.timer podman-restart.service
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
useradd --create-home --shell /bin/bash deploy
echo 'deploy ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/deploy

cd /srv/packages
apt-get install -yq --no-install-recommends --download-only -o Dir::Cache::Archives=/srv/packages $2 </dev/null
for file in *.deb; do
  name=$(dpkg-deb --field "$file" Package).deb
  mv "$file" "$name"
  dpkg-deb --field "$name"
  printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$name" "$(wc -c <"$name")" "$(sha256sum <"$name" | cut -c-64)"
done >Packages
echo 'deb [trusted=yes] file:/srv/packages ./' >/etc/apt/sources.list
apt-get update -q
apt-get clean
INSIDE

rm "$root/usr/sbin/policy-rc.d"
: >"$root/etc/resolv.conf"
: >"$root/etc/machine-id"
