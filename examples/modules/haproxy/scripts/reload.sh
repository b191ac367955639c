# A new process takes every backend for healthy, unless it is told. If all are down, they may as well be tried again.
note_sick_backends() {
	ask 'show servers state servers' | awk -v config="$config.new" '
		BEGIN { print 1; while ((getline <config) > 0) if ($1 == "server") { listed[$2] = $3; count++ } }
		$6 == "0" && ($4 in listed) && listed[$4] ~ (":" $19 "$") && (listed[$4] == $5 ":" $19 || $18 != "-") { sick = sick $0 "\n"; count-- }
		END { if (count > 0) printf "%s", sick }' >"$home/states"
}

# A reboot must not load what HAProxy has refused.
take_back() { mv "$config.old" "$config" && rm -r "$keys" && echo 1 >"$home/states"; }

former=$(worker)
prepare
note_sick_backends
cp "$config" "$config.old"
mv "$config.new" "$config"
trap take_back EXIT

if running && grep -qzx -- -W "/proc/$pid/cmdline"; then
	logged=$(wc -c <"$log") server=$pid
	kill -s USR2 "$pid"
	until serves; do
		! ended && ! new_log | grep -q 'Loading failure' || fail "$(new_log | tail -n 15)" "HAProxy cannot load the new configuration; see $log."
		sleep 0.05
	done
elif [ -n "$former" ]; then
	# One that runs without a master hands its listening socket over too.
	trap 'take_back; echo "$former" >"$home/pid"' EXIT
	echo "$PARAM_PORT" >"$home/ports"
	launch -x "$home/socket" -sf "$former"
else
	halt
	take_ports "$PARAM_ADDRESS" "$PARAM_PORT"
	launch
fi

trap - EXIT
echo 1 >"$home/states"
drop_former_keys
# Once the former process has ended, no request is left on a backend that is no longer listed.
[ -z "$former" ] || await_end "$former"
