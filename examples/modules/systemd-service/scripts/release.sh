# add_release UPLOAD unpacks it beside the others, and makes it the one that the next start takes.
add_release() {
	releases=$home/releases
	unpacked=$releases/.unfinished
	rm -rf "$unpacked"
	mkdir -p "$unpacked"
	if [ -d "$1" ]; then
		cp -RP "$1/." "$unpacked"
	else
		case $1 in
		*.tar.gz | *.tgz) tar -xzf "$1" -C "$unpacked" --no-same-owner --no-same-permissions ;;
		*) install -m 755 "$1" "$unpacked" ;;
		esac
	fi
	chmod -R u=rwX,go=rX "$unpacked"
	last=$(ls "$releases" | sort -n | tail -n 1)
	number=$((${last:-0} + 1))
	sync -f "$unpacked"
	mv "$unpacked" "$releases/$number"
	ln -sfn "releases/$number" "$home/next"

	for old in $(ls "$releases" | sort -rn | tail -n +4); do
		[ "releases/$old" = "$(readlink "$home/current")" ] || rm -rf "${releases:?}/$old"
	done
}
