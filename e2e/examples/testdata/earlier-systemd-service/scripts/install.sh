if [ -e "$unit_file" ] && [ "$(head -n 1 "$unit_file")" != "$mark" ]; then
	echo "$unit_file is not this assembly's. Move it away, or choose another name." >&2
	exit 1
fi
