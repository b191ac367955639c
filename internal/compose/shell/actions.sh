# The transitions of a service.
export LC_ALL=C
umask 022

# stage does all that can fail while the old containers still serve.
stage() {
	said=$(compose version 2>&1) || fail "$said" "This host cannot run Compose as \`$PARAM_COMMAND\`." \
		"Install Docker Engine with the package docker-compose-plugin, or Podman with docker-compose, or set the data source's \`command\`."
	command -v flock >/dev/null || fail "This host lacks flock. Install the package util-linux."
	by_name ps -q "$service" >/dev/null ||
		fail "Compose cannot reach its engine as $(id -un). Start the engine, or give the host \`sudo = true\`."
	mkdir -p -m 700 "$home" && [ -w "$home" ] ||
		fail "$(id -un) cannot write to $home. Give the host \`sudo = true\`, or set the data source's \`directory\`."
	[ "$(read_or_empty "$own/home")" = "$home" ] || [ ! -e "$own/current" ] ||
		fail "The Compose project $project is deployed in $(cat "$own/home") on this host. Give this one another COMPOSE_PROJECT_NAME in \`environment\`."
	[ -d "$own/releases" ] || (umask 077 && mkdir -p "$own/releases")
	write "$own/staged" "$PARAM_STAGED"
	[ -e "$own/releases/$PARAM_STAGED" ] || unpack "$PARAM_STAGED"
	open_release "$PARAM_STAGED"
	cd "$home"
	[ -e "$own/current" ] || meet_project
	[ -e "$release/served" ] || each "$writable" refuse_to_overwrite
	[ -e "$release/served" ] || refuse_new_settings
	[ -e "$own/adopting" ] || [ "$(read_or_empty "$release/served")" = "$(build_secrets | sha256sum)" ] || {
		rm -f "$release/served" "$release/image"
		fetch
	}
}

# Compose cannot change a volume without deleting it, nor a network that another service has. Whoever has removed one by hand
# has removed the service's containers too.
refuse_new_settings() {
	[ -n "$resources" ] && before=$(read_or_empty "$own/current") && [ -e "$own/releases/$before/setup" ] || return 0
	changed=$({ (open_release "$before" && echo "$resources") && echo "$resources"; } |
		awk '{ it = $1 " " $2 } it in had && had[it] != $3 { print it; exit } { had[it] = $3 }')
	[ -z "$changed" ] || { look && [ -z "$states" ]; } ||
		fail "The settings of the $changed have changed, but it keeps those that it was made with, so nothing of $service was stopped." \
			"Take the edit back, or give it a new \`name\` in the Compose file. A volume with a new name starts empty, and the old one stays."
}

# meet_project looks at what is there before a service's first start.
meet_project() {
	rm -f "$own/adopting"
	other=$(compose ls -a --format json | tr '{' '\n' | grep -F "\"$home/" | grep -v "\"$home/[^\",]*/" | sed -n 's/.*"Name":"\([^"]*\)".*/\1/p' | grep -vxF "$project" | head -n 1)
	[ -z "$other" ] || fail "$home holds the Compose project $other, and this one is called $project." \
		"To adopt it, set COMPOSE_PROJECT_NAME = \"$other\" in \`environment\`. Otherwise set another \`directory\`."
	# Any service of the project counts, so that none is deployed in the wrong directory before another is refused.
	lock
	found=$(containers '{{.Service}}|{{.Label "com.docker.compose.project.working_dir"}}')
	strangers=$(each "$found" print_stranger)
	unlock
	ours=$(printf '%s\n' "$strangers" | awk -F'|' -v name="$service" '$1 == name')
	[ -n "$ours" ] || { [ -n "$strangers" ] && [ ! -e "$books/adopted" ]; } || return 0
	first=${ours:-$strangers}
	first=${first%%"$newline"*}
	[ -z "$holds_files" ] || [ "${first#*|}" -ef "$home" ] && moved= || moved="Its services write to files there, so set directory = \"${first#*|}\" in the data source."
	[ "$PARAM_ASSUME" = true ] && asked= || asked="To adopt it, set \`assume = true\` in the data source. "
	[ -z "$asked$moved" ] || fail "The Compose project $project exists on this host already, with the service ${first%%|*} in ${first#*|}." "$asked$moved"
	: >"$books/adopted"
	look
	case $once$verdict in well | young | starting | unhealthy | oncefinished) : >"$own/adopting" ;; esac
}

print_stranger() { [ -e "$books/services/${1%%|*}/current" ] || printf '%s\n' "$1"; }

start() {
	open_release "$PARAM_RELEASE"
	names=$(each "$PARAM_NAMES" name_addresses)
	wanted=$({ echo "$PARAM_RELEASE" && own_secrets && { [ -n "$once" ] || echo "$names"; }; } | sha256sum)
	lock
	mkdir -p -m 700 "$home"
	cd "$home"
	before=$(read_or_empty "$own/current")
	write "$own/home" "$home"
	# A guest's container names that of its provider, which may be a new one.
	[ -z "$is_guest" ] || [ -n "$once" ] || rm -f "$own/made"
	[ ! -e "$own/adopting" ] || write "$own/made" "$wanted"
	write "$own/current" "$PARAM_RELEASE"
	rm -f "$own/adopting"
	look
	if [ "$(read_or_empty "$own/made")" != "$wanted" ]; then
		how=anew
	elif [ -n "$once" ]; then
		[ "$verdict" = finished ] || [ -e "$own/finished" ] && how=done || how=again
	else
		[ "$verdict" = missing ] && how=anew || how=again
	fi
	place_files
	options="$options${names:+ -f \"\$own/names.yaml\"}"
	[ -z "$names" ] || printf 'services:\n  "%s":\n    extra_hosts:\n%s\n' "$service" "$names" >"$own/names.yaml"
	if [ $how = anew ]; then
		rm -f "$own/made" "$own/finished"
		create
		write "$own/made" "$wanted"
	fi
	[ -e "$release/image" ] || note_image
	[ $how = done ] || up --detach --no-recreate
	show_newest
	unlock
	[ $how = done ] || await
	[ -z "$once" ] || : >"$own/finished"
	write "$release/served" "$(build_secrets | sha256sum)"
	prune
}

place_files() {
	each "$seeds" seed
	is_among ./.env "$model" || remove_file ./.env
	install_files "$release"
	each "$stubs" stub
	[ "$before" != "$PARAM_RELEASE" ] || return 0
	[ -z "$before" ] || (open_release "$before" && withdraw "$release/sums")
	rm -rf "$books/shown" "$books/shown.new"
	cp -RPp "$release/shown" "$books/shown.new"
	# A .env that is the host's alone stays.
	is_among ./.env "$model" || [ ! -e .env ] || grep -v '  \./\.env$' "$release/shown/sums" >"$books/shown.new/sums" || :
	mv "$books/shown.new" "$books/shown"
}

# name_addresses "PORT NAME..." prints the lines of extra_hosts for a dependency on other hosts.
name_addresses() {
	eval "addresses=\$USE_${1%% *}_ADDRESS"
	for address in $addresses; do
		case $address in
		*:*) ;;
		*[!0-9.]*) address=$(getent ahostsv4 "$address" || getent ahosts "$address") || fail "This host finds no address for one of these: $addresses" ;;
		esac
		for name in ${1#* }; do echo "      - \"$name:${address%% *}\""; done
	done
}

up() {
	[ -z "$builder" ] && [ "$pull" != never ] && policy=missing || policy=never
	within "$home" up --no-deps --no-build --pull $policy "$@" "$service"
}

recreate() { up --no-start --force-recreate || { remove_guests && up --no-start --force-recreate; }; }

# Podman removes no container while another has its namespaces. Those guests have stopped, and will be made anew.
# One that has an anonymous volume stays, since its successor would not find that.
remove_guests() {
	[ -n "$guests" ] || return
	for guest in $guests; do
		by_name ps -a --no-trunc --format '{{.Mounts}}' "$guest" | grep -Eq '(^|,)[0-9a-f]{64}(,|$)' || by_name rm --force "$guest"
	done
}

running_image() { by_name images -q "$service" | sed -n '1s/^\(sha256:\)\{0,1\}//p'; }

# create hands the old containers' anonymous volumes on. A release that has served gets the image that it had then, even if its name has moved.
create() {
	if [ ! -e "$release/served" ] || [ ! -s "$release/image" ]; then
		rm -f "$release/image"
		recreate
	elif ! recreate || [ "$(running_image)" != "$(cat "$release/image")" ]; then
		printf 'services:\n  "%s":\n    image: sha256:%s\n' "$service" "$(cat "$release/image")" >"$own/image.yaml"
		named=$options options="$options -f \"\$own/image.yaml\""
		recreate && return
		options=$named
		(fetch)
		rm -f "$release/image"
		recreate
	fi
}

note_image() {
	image=$(running_image)
	[ -n "$image" ] || return 0
	write "$release/image" "$image"
	remember "$own/images" "$image" >>"$own/spare"
}

# await ends as soon as the outcome is certain. A service that restarts or is unhealthy has 20 seconds to recover.
await() {
	late=$(($(date +%s) + 20))
	while look; do
		case $once$verdict in
		well | *none | oncefinished) return ;;
		starting | oncewell | onceyoung | oncestarting | onceunhealthy) ;;
		young | unhealthy) [ "$(date +%s)" -lt $late ] || break ;;
		*) [ -n "$restarts" ] && [ "$(date +%s)" -lt $late ] || break ;;
		esac
		sleep 1
	done
	by_name logs --no-color --tail 20 "$service" || :
	describe
	[ "$verdict" != finished ] ||
		echo "If $service is meant to end, let another service depend on it with \`condition: service_completed_successfully\`."
	exit 1
}

stop() {
	look
	case $newline$states in *"${newline}paused"*) by_name unpause "$service" ;; esac
	if [ -z "$states" ]; then
		return
	elif [ -e "$own/releases/$(read_or_empty "$own/current")/setup" ]; then
		# Only the files tell of the service's hooks.
		open_release "$(cat "$own/current")"
		within "$release/at" stop "$service"
	else
		by_name stop "$service"
	fi
}

# remove leaves every volume, and every file that may hold data.
remove() {
	[ -d "$own" ] || return 0
	lock
	if [ -e "$own/current" ]; then
		open_release "$(cat "$own/current")"
		look
		[ -z "$states" ] || by_name rm --stop --force "$service" || { remove_guests && by_name rm --force "$service"; }
		rm "$own/current"
		[ -e "$books/adopted" ] || [ ! -d "$home" ] || (cd "$home" && withdraw "$release/sums" && withdraw "$release/shown/sums")
	fi
	rm -rf "$own"
	rmdir "$books/services" 2>/dev/null || return 0
	rm -rf "$books/shown" "$books/adopted"
	left=$(by_name ps -aq)
	[ -n "$left" ] || by_name down
}
