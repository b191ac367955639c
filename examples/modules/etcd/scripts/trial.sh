# Tries new values while the server runs. Each module that runs a server has the same copy of this file.

# vet_ports ADDRESS PORT... tries only the address for a port that the server holds itself.
vet_ports() {
	address=$1
	shift
	for port; do
		[ -e "$home/ports" ] && ! grep -qxF -- "$port" "$home/ports" || port=0
		expect_free "$address" "$port"
	done
}

# trial READY PROGRAM... runs a throw-away server in $scratch until the command READY succeeds, and fails if it ends first.
trial() (
	ready=$1 deadline=$(($(date +%s) + 60))
	shift
	cd "$scratch"
	env -i HOME="$scratch" PATH="$PATH" $become "$@" >trial.log 2>&1 &
	server=$!
	until $ready >/dev/null 2>&1; do
		! ended && [ "$(date +%s)" -lt $deadline ] || break
		sleep 0.1
	done
	$ready >/dev/null 2>&1 && verdict=0 || verdict=1
	kill -s KILL $server 2>/dev/null || true
	wait $server 2>/dev/null || true
	[ $verdict = 0 ] || sed '/^Usage:/,$d' trial.log | tail -n 15 >&2
	exit $verdict
)

# Sets $scratch to a directory of the server's account, which goes when the script ends.
make_scratch() {
	expect_account
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	[ -z "$become" ] || chown "$uid" "$scratch"
}
