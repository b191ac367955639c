#!/bin/sh
# Runs one machine until it halts, as the first process of new mount, network and process namespaces.
# All that it sets up goes with them. Descriptor 3 is the site's network namespace.
set -eu
mount -t proc proc /proc
# The disk's last mount has left a mark, since `volatile` skips every sync.
rm -rf "$DISK/work"
mkdir "$DISK/work"
mount -t overlay overlay -o "volatile,lowerdir=$IMAGE,upperdir=$DISK/changes,workdir=$DISK/work" "$DISK/root"
mount -t tmpfs tmpfs /run

ip link set lo up
ip link add eth0 address "$MAC" type veth peer name "$LINK" netns /proc/self/fd/3
ip address add "$ADDRESS/24" dev eth0
ip link set eth0 up
nsenter --net=/proc/self/fd/3 ip link set "$LINK" master switch "$LINK_STATE"

for group in $CGROUPS; do
  mkdir -p "$group"
  echo 0 >"$group/cgroup.procs"
done
export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 SYSTEMD_NSPAWN_API_VFS_WRITABLE=network
exec systemd-nspawn --quiet --boot --directory="$DISK/root" --machine="$NAME" --register=no --keep-unit --console=passive \
  --network-namespace-path=/proc/1/ns/net --capability=CAP_NET_ADMIN --link-journal=no --resolv-conf=off --timezone=off \
  --system-call-filter='@keyring bpf' --bind="$SHARED:$SHARED_AT" 3<&-
