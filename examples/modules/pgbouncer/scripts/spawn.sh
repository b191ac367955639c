# Starts the server. Each module that runs a server has the same copy of this file.

# remember VARIABLE... prints their assignments, for a launcher.
remember() { for name; do eval "word=\$$name" && echo "$name=$(quote "$word" | cut -c 2-)"; done; }

# write_launcher stores the commands on standard input as $home/run. They must end by exec'ing the server.
# They get the arguments of `spawn` once, and none after a crash or at boot.
write_launcher() {
	{
		echo "set -eu; cd$(quote "$home"); exec >>$(quote "$log") 2>&1; export HOME=\"\$PWD\" PATH=$(quote "$PATH" | cut -c 2-)"
		echo 'once=once.$(cat /proc/sys/kernel/random/boot_id); [ ! -e "$once" ] || { . "./$once"; rm "$once"; }'
		cat
	} | write "$home/run"
}

print_unit() {
	path=$(printf %s "$home" | sed 's/[\\"]/\\&/g; s/%/%%/g')
	cat <<-END
		[Unit]
		Description=$CONCERTO_INSTANCE of the assembly $CONCERTO_ASSEMBLY
		Wants=network-online.target
		After=network-online.target
		RequiresMountsFor="$path"
		StartLimitIntervalSec=0

		[Service]
		User=$owner
		WorkingDirectory=$(printf %s "$home" | sed 's/%/%%/g')/
		ExecStart=:/bin/sh "$path/run"
		Restart=always
		RestartSec=2
		KillMode=mixed
		LimitNOFILE=65536:524288
		$PARAM_UNIT_LINES

		[Install]
		WantedBy=multi-user.target
	END
}

# spawn [ARGUMENT...] runs the launcher, and leaves its process id in $server.
spawn() {
	expect_account
	rm -f "$home"/once.*
	echo "set --$(quote "$@")" | write "$home/once.$(cat /proc/sys/kernel/random/boot_id)"
	as_owner touch "$log"
	logged=$(wc -c <"$log")
	if supervised; then
		print_unit | write "$home/unit"
		print_unit | install -m 644 /dev/stdin "$unit_file.new"
		sync "$unit_file.new"
		mv "$unit_file.new" "$unit_file"
		systemctl --quiet enable "$unit"
		systemctl restart "$unit"
		server=$(systemctl show --property=MainPID --value "$unit")
	else
		env -i setsid $become /bin/sh "$home/run" </dev/null >/dev/null 2>&1 &
		server=$!
	fi
}

new_log() { tail -c "+$((logged + 1))" "$log"; }

spawn_failed() {
	retire
	fail "$(new_log | sed '/^Usage:/,$d' | tail -n 15)" "The server ended before it was ready; see $log."
}

# await READY repeats a command until the server that was spawned makes it succeed.
await() {
	until "$@" >/dev/null 2>&1 && ! ended; do
		! ended || spawn_failed
		sleep 0.1
	done
}

# take_ports ADDRESS PORT... comes before a start.
take_ports() {
	expect_free "$@"
	printf '%s\n' "$@" | write "$home/ports"
}
