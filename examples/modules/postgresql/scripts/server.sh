patroni_runs() { runs_in "$home" "$home/pid"; }

# An immediate shutdown loses no commit: the next start replays the log.
stop_postgres() {
	end_process "$data" "$data/postmaster.pid" INT "${PARAM_STOP_WAIT:-60}" || end_process "$data" "$data/postmaster.pid" QUIT 10 ||
		end_process "$data" "$data/postmaster.pid" KILL 10 || fail "The server in $home does not stop."
}

# Patroni shuts its server down, and then gives up the lead if it has it.
stop_patroni() {
	halt --no-block
	end_process "$home" "$home/pid" TERM "${PARAM_STOP_WAIT:-60}" || end_process "$home" "$home/pid" KILL 10
	halt
}

stop_server() { stop_patroni && stop_postgres; }
