[ -d /run/systemd/system ] || fail "This host does not run systemd. The process module needs none."

marked=$environment_file
! own_unit || marked=$unit_file
if [ -e "$marked" ] && [ "$(head -n 1 "$marked")" != "$mark" ]; then
	fail "$marked is not this assembly's. Move it away, or choose another name." \
		"To adopt a unit as it is, give its name as unit, and leave out exec_start."
fi
if own_unit && [ ! -e "$unit_file" ] && [ -e "$(property FragmentPath)" ]; then
	fail "The host has a unit $unit already. Choose another name, or leave out exec_start to run that one."
fi

make_home
if ! own_unit && active; then
	file_digests >"$notes/adopted"
	set_guard
fi
