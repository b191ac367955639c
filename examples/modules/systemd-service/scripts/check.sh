sick() {
	show_journal crashed
	fail "$1"
}

seconds_at() { date -d "$(property "$1")" +%s; }

# One crash is systemd's to mend, unless it came while the service was still on trial.
keeps_crashing() {
	restarts=$(property NRestarts)
	[ "${restarts:-0}" -gt 0 ] || return 1
	since=$(seconds_at InactiveExitTimestamp)
	[ $(($(date +%s) - since)) -lt 60 ] || return 1
	[ "$since" -gt $(($(cat "$notes/ready-at" 2>/dev/null || echo 0) + PARAM_SOAK_SECONDS)) ] || return 0
	restart_scheduled=5eb03494b6584870a536b337290809b3
	[ "$restarts" -gt 1 ] && [ "$(journalctl --quiet --output=cat --since=-5min UNIT="$unit" MESSAGE_ID=$restart_scheduled | wc -l)" -gt 1 ]
}

edits=$(
	if [ -e "$notes/written" ]; then
		LC_ALL=C sha256sum --check --quiet "$notes/written" 2>/dev/null | sed 's/: FAILED$/ was edited./; s/: FAILED open or read$/ is missing./'
		find "$environment_file" ! -perm 600 -printf '%p has another mode.\n' 2>/dev/null || true
		foreign_drop_ins | sed 's/$/ was added./'
	fi
	for name in "$unit" $(written_timers | sed 's/$/.timer/'); do
		enabled "$name" || echo "$name is disabled."
		[ "$name" = "$unit" ] || systemctl is-active --quiet "$name" || echo "$name is stopped."
	done
)
# A plan shows only the last line.
[ -z "$edits" ] || fail "$(printf '%s\n' "$edits" | paste -sd ' ')"
active || sick "$unit is not running: $(property SubState), with the result $(property Result)."
! keeps_crashing || sick "$unit keeps crashing."

# A new secret is not the service's until it has been applied, so the file on the host has the last word.
healthy() {
	set -a
	[ ! -e "$environment_file" ] || . "$environment_file"
	exec /bin/sh -euc "${PARAM_HEALTHY:-}"
}
said=$(with_environment current healthy 2>&1) && exit || status=$?
[ $status = 75 ] || show_journal
printf '%s\n' "${said:-The health command of $unit failed, and printed nothing.}" | tail -n 4 >&2
exit $status
