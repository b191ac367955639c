launch() {
	write "$home/patroni" <"$PARAM_STARTER"
	program prepare
	runs_in "$data" "$data/postmaster.pid" || take_ports "$PARAM_ADDRESS" "$PARAM_PORT" "$PARAM_API_PORT"
	# A Patroni that meets its former server running forgets which standby is synchronous, so that server stops first.
	write_launcher <<-'END'
		echo $$ >pid
		if [ -e data/patroni.dynamic.json ] && old=$(head -n 1 data/postmaster.pid 2>/dev/null); then
			while test "/proc/$old/cwd" -ef data; do kill -s QUIT "$old" || true; sleep 0.2; done
		fi
		exec /usr/bin/python3 -I "$PWD/patroni" "$PWD/patroni.yml"
	END
	spawn
	program settle "$server" "$logged"
}

# `settle` exits with 3 if the primary no longer has the log that this standby needs.
bring_up() {
	set +e
	(set -e && launch)
	verdict=$?
	set -e
	[ $verdict = 3 ] || return $verdict
	reseed
}

reseed() {
	program expect_other_leader
	stop_server
	program set_aside
	launch
}
