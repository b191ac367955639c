# A power cut can leave new files that validate has yet to refuse, or a new certificate beside its old key.
# So the unit's first start after a boot looks at them, and falls back on those that it last served with.

remove_guard() {
	rm -rf "$guard_drop_in" "$notes/guard" "$notes/guard.new" "$guard_passed"
	rmdir "${guard_drop_in%/*}" 2>/dev/null || true
}

set_guard() {
	if [ -z "$PARAM_VALIDATE" ] || [ -z "$PARAM_PATHS" ] || [ "${unit##*.}" != service ]; then
		remove_guard
		return
	fi
	touch "$guard_passed"
	guard=$notes/guard.new
	rm -rf "$guard"
	mkdir -p "$guard/files" "${guard_drop_in%/*}"
	printf '%s\n' "$PARAM_PATHS" | while IFS= read -r file; do
		mkdir -p "$guard/files${file%/*}"
		[ ! -f "$file" ] || cp -a "$file" "$guard/files$file"
	done
	file_digests >"$guard/digests"
	printf '%s\n' "$PARAM_VALIDATE" >"$guard/validate"
	ln -s "$environment_file" "$guard/environment"
	cat >"$guard/run" <<'END'
cd "${0%/*}" && [ ! -e "$1" ] && touch "$1" || exit 0
valid() (
	script=$PWD/validate
	set -a
	[ ! -e environment ] || . ./environment
	[ ! -d ../../current ] || cd ../../current
	/bin/sh -eu "$script"
)
added=$(sha256sum --check tried 2>/dev/null | sed -n 's/: OK$//p' | while IFS= read -r file; do [ -e "files$file" ] || printf '%s\n' "$file"; done)
{ [ -z "$added" ] && sha256sum --check --status digests; } || valid && exit 0
echo "The files do not pass validate, so those that last served are put back. The others are kept in ${PWD%/*}/edited."
mkdir -p ../edited
printf '%s\n' "$added" | while IFS= read -r file; do [ -z "$file" ] || mv -f "$file" ../edited; done
find files -type f -printf '/%P\n' | while IFS= read -r file; do
	cmp -s "files$file" "$file" || { cp -P "$file" ../edited; cp -aT --remove-destination "files$file" "$file"; }
done
END
	sync -f "$guard"
	rm -rf "$notes/guard"
	mv "$guard" "$notes/guard"
	text=$(printf '%s\n[Service]\nExecCondition=-+/bin/sh -c "/bin/sh %s %s || true"' "$mark" "$notes/guard/run" "$guard_passed")
	if [ "$(cat "$guard_drop_in" 2>/dev/null)" != "$text" ]; then
		printf '%s\n' "$text" >"$guard_drop_in"
		systemctl daemon-reload
	fi
}
