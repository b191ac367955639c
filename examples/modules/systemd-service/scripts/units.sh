# put PATH MODE replaces a file with the standard input. After a power cut it is the old one or the new one.
put() {
	install -m "$2" /dev/stdin "$1.new"
	sync "$1.new"
	mv -fT "$1.new" "$1"
}

# point_at RELEASE makes it the current one.
point_at() {
	ln -sfn "$1" "$home/current.new"
	mv -fT "$home/current.new" "$home/current"
}

keep_edited() {
	mkdir -p "$notes/edited"
	cp "$1" "$notes/edited"
	echo "$1 was edited. A copy is in $notes/edited."
}

take_back_edits() {
	make_home
	# After a start that was cut off, the differences are our own.
	[ -e "$notes/written" ] && [ ! -e "$notes/previous" ] || return 0
	LC_ALL=C sha256sum --check --quiet "$notes/written" 2>/dev/null | sed -n 's/: FAILED$//p' | while read -r file; do keep_edited "$file"; done
	foreign_drop_ins | while read -r file; do
		keep_edited "$file"
		rm "$file"
	done
}

# A drop-in that has left the files is still ours until that edit is applied.
note_paths() { printf '%s\n' "$PARAM_PATHS" >"$notes/paths"; }

# The check compares the host with this.
note_written() {
	if [ ! -e "$notes/written" ]; then
		inherited=$(foreign_drop_ins)
		printf '%s\n' "$inherited" >"$notes/inherited"
	fi
	note_paths
	{
		sha256sum "$environment_file"
		! own_unit || sha256sum "$unit_file"
		for name in $(written_timers); do sha256sum "$PARAM_UNIT_DIRECTORY/$name.service" "$PARAM_UNIT_DIRECTORY/$name.timer"; done
		find "$home" -maxdepth 2 -path "$home/timers/*" -exec sha256sum {} +
	} | put "$notes/written" 600
}

# Within double quotes, an environment file escapes the same four characters as a shell.
assign() {
	printf '%s="' "$1"
	printf %s "$2" | LC_ALL=C sed 's/[\\"`$]/\\&/g'
	printf '"\n'
}

write_environment() {
	text=$(
		echo "$mark"
		for name in $(awk 'BEGIN { for (name in ENVIRON) if (name ~ /^USE_[A-Z0-9_]+$/) print name }' | sort); do
			assign "$name" "$(printenv "$name")"
		done
		eval "$PARAM_ENVIRONMENT"
	)
	printf '%s\n' "$text" | put "$environment_file" 600
}

# systemd finds no program by the working directory, so one in the release gets its full path.
service_lines() {
	command=${PARAM_SERVICE#ExecStart=}
	program=${command%%[[:space:]]*}
	if printf '%s\n' "$command" | grep -qxF "WorkingDirectory=$home/current" && [ -f "$home/current/$program" ]; then
		case $program in
		/*) ;;
		*) command=$home/current/${command#./} ;;
		esac
	fi
	printf 'ExecStart=%s\n' "$command"
}

# Without a start limit, a service that boots before its database keeps trying.
write_unit() {
	put "$unit_file" 644 <<END
$mark
[Unit]
Description=$CONCERTO_INSTANCE
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=exec
Restart=on-failure
RestartSec=1
EnvironmentFile=$environment_file
$(service_lines)

[Install]
WantedBy=multi-user.target
END
}

vet_timers() {
	timer() {
		systemd-analyze calendar "$2" >/dev/null || fail "The timer $1 has no valid calendar expression."
		for name in "$(timer_unit "$1").service" "$(timer_unit "$1").timer"; do
			[ -e "$home/timers/$1" ] || [ ! -e "$(systemctl show --value --property=FragmentPath "$name")" ] ||
				fail "The host has a unit $name already. Give the timer $1 another name."
		done
	}
	eval "$PARAM_TIMERS"
}

# A job runs as the service does: under its account, in its directories and with its environment.
write_timer() {
	name=$(timer_unit "$1")
	mkdir -p "$home/timers"
	printf '%s\n' "$3" >"$home/timer"
	sync "$home/timer"
	mv "$home/timer" "$home/timers/$1"
	put "$PARAM_UNIT_DIRECTORY/$name.service" 644 <<END
$mark
[Unit]
Description=$CONCERTO_INSTANCE: $1
After=$unit

[Service]
Type=oneshot
SyslogIdentifier=$name
EnvironmentFile=$environment_file
ExecStart=/bin/sh -eu $home/timers/$1
$(printf '%s\n' "$PARAM_SERVICE" | grep -E '^\s*(User|Group|SupplementaryGroups|DynamicUser|UMask|(Working|State|Cache|Logs)Directory|Environment(File)?)\s*=')
END
	put "$PARAM_UNIT_DIRECTORY/$name.timer" 644 <<END
$mark
[Timer]
OnCalendar=$2
AccuracySec=1
Persistent=true

[Install]
WantedBy=timers.target
END
}

# remove_timers_but NAMES
remove_timers_but() {
	for script in "$home"/timers/*; do
		case " $1 " in *" ${script##*/} "*) continue ;; esac
		[ -e "$script" ] || continue
		name=$(timer_unit "${script##*/}")
		# They may be gone in part.
		systemctl disable --quiet "$name.timer" 2>/dev/null || true
		systemctl stop "$name.timer" "$name.service" 2>/dev/null || true
		systemctl reset-failed "$name.service" 2>/dev/null || true
		rm -f "$PARAM_UNIT_DIRECTORY/$name.service" "$PARAM_UNIT_DIRECTORY/$name.timer" "/var/lib/systemd/timers/stamp-$name.timer" "$script"
	done
}

set_timers() {
	had=$(written_timers)
	wanted=
	timer() {
		write_timer "$@"
		wanted="$wanted $1"
	}
	eval "$PARAM_TIMERS"
	remove_timers_but "$wanted"
	[ -z "$had$wanted" ] || systemctl daemon-reload
	for name in $(written_timers); do
		enabled "$name.timer" || systemctl enable --quiet "$name.timer"
		systemctl restart "$name.timer"
	done
}
