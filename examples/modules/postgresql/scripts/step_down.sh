# Leaves the server running read-only. One that was a standby before goes back to its primary.
step_down() {
	if ! read_only || [ -e "$home/promoting" ] || grep -qsF hot_standby=off "$data/postmaster.opts"; then shut_down; fi
	stream_from "$(cat "$home/upstream" 2>/dev/null)"
	running || launch_standby
}
