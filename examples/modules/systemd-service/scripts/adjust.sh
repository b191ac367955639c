# Everything that the running service does not read.
vet_secrets
vet_timers
take_back_edits
if own_unit; then
	write_unit
	systemctl daemon-reload
	[ -e "$environment_file" ] || write_environment
else
	write_environment
fi
set_timers
note_written
