runs_in "$home" "$home/pid" || fail "etcd does not run; see $log."
expect_unit
for _ in 1 2 3; do ! serves "$client_url" || exit 0; done
ctl "$client_url" endpoint status >/dev/null 2>&1 || fail "etcd does not answer; see $log."
echo "etcd runs, but has no quorum." >&2
exit 75
