for program in etcd etcdctl; do
	command -v $program >/dev/null || fail "$program is not installed on this host."
done
(umask 022 && mkdir -p "$home")
