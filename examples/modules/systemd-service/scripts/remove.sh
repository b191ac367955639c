remove_timers_but ""
remove_guard
if ! spared && [ "$(property LoadState)" != not-found ]; then
	systemctl disable --quiet "$unit"
	# A reboot may have started it since its stop.
	systemctl stop "$unit"
	systemctl reset-failed "$unit" 2>/dev/null || true
fi
! own_unit || rm -f "$unit_file" "$unit_file.new"
rm -rf "$environment_file" "$environment_file.new" "$home"
systemctl daemon-reload
