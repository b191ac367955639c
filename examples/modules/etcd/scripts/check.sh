expect_unit
# An election must not pass for a fault, so this tries until the check's timeout.
until running && serves "$client_url"; do
	running || fail "The server does not run; see $log."
	sleep 0.3
done

alarms=$(anonymously "$client_url" alarm list 2>/dev/null || ctl "$client_url" alarm list) || exit 0
if [ -n "$alarms" ]; then
	echo "etcd refuses writes until you remove the cause of its alarm and run etcdctl alarm disarm:" $alarms >&2
	exit 75
fi
