vet_secrets
vet_timers
take_back_edits

# What last served, to put back if this start fails, so that a reboot does not load what was refused.
# An attempt that was cut off has noted it already.
previous=$notes/previous
if [ ! -d "$previous" ]; then
	rm -rf "$previous.new"
	mkdir "$previous.new"
	[ ! -e "$environment_file" ] || cp "$environment_file" "$previous.new/environment"
	! own_unit || [ ! -e "$unit_file" ] || cp "$unit_file" "$previous.new/unit"
	[ ! -L "$home/current" ] || cp -P "$home/current" "$previous.new/current"
	! enabled "$unit" || touch "$previous.new/enabled"
	mv "$previous.new" "$previous"
fi
put_back() {
	spared || systemctl stop "$unit" 2>/dev/null || true
	[ -e "$previous/enabled" ] || systemctl disable --quiet "$unit" 2>/dev/null || true
	[ ! -e "$previous/environment" ] || put "$environment_file" 600 <"$previous/environment"
	[ ! -e "$previous/unit" ] || put "$unit_file" 644 <"$previous/unit"
	[ ! -L "$previous/current" ] || point_at "$(readlink "$previous/current")"
	rm -r "$previous"
	systemctl daemon-reload
}
trap put_back EXIT
trap 'exit 1' TERM

write_environment
[ ! -L "$home/next" ] || point_at "$(readlink "$home/next")"
! own_unit || write_unit
systemctl daemon-reload
[ "$(property LoadState)" != masked ] || systemctl unmask --quiet "$unit"
[ "$(property LoadState)" != not-found ] || fail "The host has no unit $unit. Is its package in packages?"
[ "$(property Id)" = "$unit" ] || fail "$unit is another name of $(property Id). Give that one as unit."
[ "$PARAM_RELOADS" = false ] || [ "$(property CanReload)" != no ] || fail "$unit cannot reload. Leave out reload = true."
enabled "$unit" || systemctl enable --quiet "$unit"
sync "$home" "$PARAM_UNIT_DIRECTORY"

verb=restart
if [ -e "$notes/adopted" ] && active; then
	[ "$PARAM_RELOADS" = false ] || verb=reload
	[ "$(file_digests)" != "$(cat "$notes/adopted")" ] || verb=start
fi
[ $verb != restart ] || rm -f "$notes/adopted"
systemctl reset-failed "$unit" 2>/dev/null || true
[ ! -d "$notes/guard" ] || touch "$guard_passed"
date +%s.%6N >"$notes/started"
watch_unit
timeout "$(seconds_left)" systemctl $verb "$unit" || give_up "systemctl $verb $unit failed, or took too long."
await_ready
# A first deployment has no soak.
[ ! -e "$notes/written" ] || date +%s >"$notes/ready-at"

set_timers
set_guard
note_written
trap - EXIT
rm -rf "$previous" "$notes/adopted"
