# The units stay enabled, so that the service is back after a power cut in the middle of a restart.
for name in $(written_timers); do systemctl stop "$name.timer" || true; done
spared || [ "$(property LoadState)$(property ActiveState)" = not-foundinactive ] || systemctl stop "$unit"
