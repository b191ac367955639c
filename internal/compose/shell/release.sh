# A release is one version of a service, with all that Compose needs for it. Its `setup` sets the variables of setup.go.
# The books are not in the project's directory, which a container may have mounted.
home=$PARAM_DIRECTORY books=$HOME/.concerto-compose/$project
own=$books/services/$service newline='
'

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

read_or_empty() { [ ! -e "$1" ] || cat "$1"; }

# write FILE TEXT
write() { printf '%s\n' "$2" >"$1.new" && mv -f "$1.new" "$1"; }

# each LINES COMMAND... runs the command for each line.
each() {
	printf '%s\n' "$1" | {
		shift
		while IFS= read -r line; do [ -z "$line" ] || "$@" "$line" </dev/null; done
	}
}

# The services of a project share its directory and its networks.
lock() {
	exec 9>"$books/${1-lock}"
	flock 9
}

unlock() { exec 9>&-; }

open_release() {
	release=$own/releases/$1
	[ -e "$release/setup" ] || fail "$release has gone. Any edit of the service $service sends its files again."
	. "$release/setup"
}

# within DIRECTORY ARGUMENT... runs Compose on the release's files there.
within() (
	cd "$1"
	shift
	export_secrets
	eval "compose -p \"\$project\" $options \"\$@\""
)

# unpack makes a release of the upload, whole or not at all.
unpack() {
	release=$own/releases/$1.new
	rm -rf "$release"
	mkdir -p "$release/shown"
	cp -RP "$PARAM_FILES" "$release/tree"
	chmod -R u+w,go=u-w "$release/tree"
	printf '%s\n' "$PARAM_SETUP" >"$release/setup"
	. "$release/setup"
	mkdir -p "$release/tree/$depth" "$release/shown/tree/$depth"
	ln -s "tree/$depth" "$release/at"
	ln -s "tree/$depth" "$release/shown/at"
	(
		cd "$release/at"
		each "$private" chmod 600
		list_files "$release" "$model$newline$synced"
		each "$model" copy_to "$release/shown/at"
		each "$stubs" stub
		cd "$release/shown/at"
		[ -z "$settings" ] || (umask 077 && printf '\n%s\n' "$settings" >>.env)
		list_files "$release/shown" .
	)
	mv "$release" "${release%.new}"
}

# fetch builds the image, or has Compose get it as `up` would, for a project that has nothing else.
fetch() {
	if [ -n "$pull" ]; then
		image=$(within "$release/at" config "$service")
		image=$(printf '%s\n' "$image" | awk -v name="$service" '
			/^[^ ]/ { listed = $1 == "services:" }
			/^  [^ ]/ { gsub(/["\047:]/, "", $1); ours = listed && $1 == name }
			ours && /^    (image|platform|pull_policy):/')
		# Only the making of a container shows whether an image that may not be pulled is there.
		[ "$pull" = never ] && count=1 || count=0
		if probe "$image$newline    scale: $count" create; then
			[ $count = 0 ] || probe "$image" rm -f
			return
		fi
		[ -n "$builder" ] || fail "The image of $service cannot be had, so nothing of it was stopped. For a private registry, log in on this host as $(id -un)."
	fi
	lock "build.$builder"
	within "$release/at" build "$builder"
	unlock
}

# probe KEYS ARGUMENT... runs Compose on a project of one service with these keys.
probe() {
	printf 'services:\n  image:\n    network_mode: none\n    command: ["true"]\n%s\n' "$1" >"$own/probe.yaml"
	shift
	compose -p "concerto-$(echo "$project $service" | sha256sum | cut -c-12)" -f "$own/probe.yaml" "$@"
}

# remember FILE LINE keeps the last three lines that differ, and prints the one that no longer fits.
remember() {
	lines=$({ echo "$2"; read_or_empty "$1"; } | awk 'NF && !seen[$0]++')
	write "$1" "$(echo "$lines" | head -n 3)"
	echo "$lines" | tail -n +4
}

# prune keeps the releases that last came up well, the one that is staged, and their images.
prune() {
	remember "$own/history" "$PARAM_RELEASE" >/dev/null
	for old in "$own"/releases/*; do
		cat "$own/history" "$own/staged" | grep -qxF "${old##*/}" || rm -rf "$old"
	done
	spare=$(read_or_empty "$own/spare")
	: >"$own/spare"
	each "$spare" remove_image
}

# The engine itself keeps an image that a container uses, or that has several names.
remove_image() {
	if cat "$books"/services/*/images "$books"/services/*/releases/*/image 2>/dev/null | grep -qxF "$1"; then
		echo "$1" >>"$own/spare"
	else
		probe "    image: sha256:$1" down --rmi all || :
	fi
}
