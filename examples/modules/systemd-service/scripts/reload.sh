vet_secrets
make_home
note_paths
if ! own_unit; then
	write_environment
	note_written
fi
# One of the files may be a drop-in.
systemctl daemon-reload
date +%s.%6N >"$notes/started"
watch_unit
timeout "$(seconds_left)" systemctl reload "$unit" || give_up "systemctl reload $unit failed, or took too long."
await_ready
set_guard
