PATH=$PATH:/usr/sbin:/sbin
umask 022
# A replica that is removed sees only the parameters that it was deployed with, which may not include these two.
unit=${PARAM_UNIT:-$CONCERTO_INSTANCE.service}
own_unit() { [ "${PARAM_OWN_UNIT:-true}" = true ]; }

unit_file=$PARAM_UNIT_DIRECTORY/$unit
environment_file=$PARAM_UNIT_DIRECTORY/${unit%.service}.env
home=/var/lib/concerto/$unit
# What the scripts remember between them. Only root can read it.
notes=$home/notes
guard_drop_in=$unit_file.d/concerto-files.conf
guard_passed=/run/concerto-$unit.passed
mark="# Written by the assembly $CONCERTO_ASSEMBLY."

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

property() { TZ=UTC systemctl show --value --property="$1" "$unit"; }

active() { case $(property ActiveState) in active | reloading) ;; *) false ;; esac; }

# A static or generated unit cannot be enabled, and needs not be.
enabled() { case $(systemctl is-enabled "$1" 2>&1) in enabled | static | indirect | generated | alias) ;; *) false ;; esac; }

# The provider itself comes in through these, and an adopted unit is not ours until its first start has succeeded.
spared() { [ "$unit" = ssh.service ] || [ "$unit" = sshd.service ] || [ "$unit" = ssh.socket ] || [ -e "$notes/adopted" ]; }

make_home() {
	mkdir -p "$notes"
	chmod 700 "$notes"
}

file_digests() { printf '%s\n' "$PARAM_PATHS" | xargs -d '\n' sha256sum -- 2>/dev/null || true; }

timer_unit() { printf '%s\n' "${unit%.service}-$1" | tr @ -; }

written_timers() { for script in "$home"/timers/*; do [ ! -e "$script" ] || timer_unit "${script##*/}"; done; }

# Drop-ins of our units, as from `systemctl edit`, that are neither among the files nor older than our first start.
foreign_drop_ins() {
	for name in $(! own_unit || echo "$unit") $(written_timers | sed 's/.*/&.service &.timer/'); do
		for file in /etc/systemd/system/"$name".d/*.conf /etc/systemd/system.control/"$name".d/*.conf /run/systemd/system/"$name".d/*.conf; do
			[ ! -e "$file" ] || { printf '%s\n' "$PARAM_PATHS" "$guard_drop_in" && cat "$notes/inherited" "$notes/paths" 2>/dev/null; } | grep -qxF -- "$file" || echo "$file"
		done
	done
}

# with_environment RELEASE COMMAND... runs a command with the configured variables, in that release if there is one.
with_environment() (
	[ ! -d "$home/$1" ] || cd "$home/$1"
	shift
	assign() { export "$1=$2"; }
	# Until a new environment is applied, it may name a secret that is no longer given.
	set +u
	eval "$PARAM_ENVIRONMENT"
	"$@"
)

# An empty secret, as from an unset variable, often means "no password". One that the service has already stays allowed.
vet_secrets() {
	for name in $PARAM_SECRETS; do
		[ -n "$(printenv "PARAM_SECRET_$(echo "$name" | tr a-z A-Z)")" ] || grep -qsx "$name=\"\"" "$environment_file" ||
			fail "The secret $name is empty. If that is meant, put it into environment."
	done
}

# Prints the journal since the last start, as earlier runs may have printed a former secret, which the provider would not mask.
# An error shows fifteen lines, so systemd's routine ones give way.
# --unit would miss why a program could not be run, if that process had gone before journald looked up its unit.
journal() {
	journalctl --sync 2>/dev/null || true
	journalctl --quiet --output=cat --lines=2000 --since="@$(cat "$notes/started" 2>/dev/null || echo 0)" \
		_SYSTEMD_UNIT="$unit" + UNIT="$unit" + COREDUMP_UNIT="$unit" |
		grep -avE "^(Starting|Started|Stopping|Stopped) $unit|^$unit: (Consumed|Failed with result)" || true
}

# show_journal [crashed]: after a crash, the cause is at the end of the run before this one.
show_journal() {
	text=$(journal)
	case ${1:-}:$(property SubState):$text in
	crashed:auto-restart:* | crashed:failed:* | crashed:dead:*) ;;
	crashed:*"$unit: Scheduled restart job"*) text=${text%"$unit: Scheduled restart job"*} ;;
	esac
	echo "The end of the journal of $unit:"
	printf '%s\n' "$text" | grep -av '^$' | tail -n 10 || true
} >&2
