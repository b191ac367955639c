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

# prepare LAUNCHER PORT... stores the configuration, with that on standard input at its end, and the script that starts the server.
prepare() {
	launcher=$1
	shift
	vet_password
	stop_server
	take_ports "$PARAM_ADDRESS" "$@"
	{ print_config "$home" && option log_error "$log" && cat; } | write "$config"
	[ -d "$data" ] || install -d -o "$owner" -m 700 "$data"
	{
		(PARAM_DIRECTORY=${home%/*} && remember CONCERTO_INSTANCE PARAM_DIRECTORY PARAM_OS_USER PARAM_PEERS PARAM_ADDRESS PARAM_PORT PARAM_CLUSTER_PORT)
		cat "$launcher"
		cat <<-'END'
			rm -f server.pid launched.pid
			echo $$ >launched.pid
			touch starting
			(while [ -d /proc/$$ ]; do
				! mariadb-admin --no-defaults --socket=socket --silent ping >/dev/null || exec rm -f starting joining
				sleep 0.2
			done &)
			exec mariadbd --defaults-file="$config" "$@"
		END
	} | write_launcher
	write "$home/before_stop" <<-'END'
		# A server that gets SIGTERM before it is ready hangs. One that has a vote already gets a minute to become ready.
		left=300
		while [ -e starting ] && [ -d "/proc/${1:-0}" ]; do
			[ $((left -= 1)) -gt 0 ] && { [ -e joining ] || [ -e server.pid ]; } || kill -s KILL "$1"
			sleep 0.2
		done
	END
}
