has_data() { [ -d "$data" ] && [ -n "$(ls -A "$data")" ]; }

# True only for the seed, and only until the database has been up once.
may_create() { [ "$PARAM_SEED" = true ] && [ "$USE_HISTORY_CREATED" = no ]; }

# Built aside, so that an interrupted attempt does not pass for a database.
create_database() {
	rm -rf "$home/creating"
	mariadb-install-db --no-defaults --datadir="$home/creating" --user="$owner" --auth-root-socket-user="$owner" \
		--skip-test-db --skip-name-resolve --innodb-log-file-size=16M
	chmod 700 "$home/creating"
	mv -T "$home/creating" "$data"
}

write_config() {
	cat >"$config" <<-END
		[mariadbd]
		user = $owner
		datadir = "$data"
		socket = "$home/socket"
		pid_file = "$home/server.pid"
		log_error = "$log"
		bind_address = $PARAM_ADDRESS
		port = $PARAM_PORT
		skip_name_resolve
		character_set_server = utf8mb4
		$PARAM_SETTINGS
	END
	chown "$owner" "$config"
	[ -d "$data" ] || install -d -o "$owner" -m 700 "$data"
}

# launch READY [OPTION...] starts the server, and returns once the function READY succeeds.
launch() {
	ready=$1
	shift
	cd "$home"
	env -i HOME="$HOME" PATH="$PATH" setsid mariadbd --defaults-file="$config" "$@" </dev/null >>"$log" 2>&1 &
	server=$!
	echo "$server" >"$home/launched.pid"
	until $ready 2>/dev/null; do
		kill -0 "$server" 2>/dev/null || fail "$(tail -n 15 "$log")" "The server ended before it was ready; see $log."
		sleep 0.2
	done
}
