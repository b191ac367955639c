# The functions of the long-lived shell. Requests answer on standard output, one
# at a time; background jobs send events to descriptor 7.
# Names start with c_ so that they overwrite nothing in the user's environment.
#
# A space holds, for each run:
#   ID.run   the claim, "WORK BOOT FACTS... UPLOADS...", and then the receipt, "OUTCOME CODE"
#   ID.out   what the action wrote to CONCERTO_OUTPUT
#   fact.*   what the run was; see receipts.go
#   WORK/    script, private files, FIFOs and log, until the log is collected
exec 7>&2 2>/dev/null
c_umask=$(umask)
{ read -r c_boot </proc/sys/kernel/random/boot_id; } 2>/dev/null ||
	c_boot=$({ sysctl -n kern.bootsessionuuid || sysctl -n kern.boottime; } 2>/dev/null | tr -cd 0-9A-F)
: "${c_boot:=unknown}"
c_uid=$(id -u) c_refused=
# The setsid of util-linux can fork by itself, which saves each action a program.
if setsid -f true >/dev/null; then
	c_detach() { exec setsid -f "$@" 3>&3 4>&4; }
fi

c_free() {
	for c_file in "$c_root"/lock.*."$c_token"; do
		[ ! -e "$c_file" ] || rm -f "$c_file"
	done
	[ ! -e "$c_root/spaces/check.$c_token" ] || c_drop "$c_root/spaces/check.$c_token"
}
trap 'c_free; echo "$c_nonce bye" >&7' EXIT
trap exit HUP PIPE TERM

# c_claim SPACE ID reads a claim and its receipt.
c_claim() {
	c_name= c_since= c_receipt=
	[ -e "$1/$2.run" ] || return
	{ read -r c_name c_since c_rest; read -r c_receipt || c_receipt=; } <"$1/$2.run"
	c_work=$1/${c_name:-work.none}
}

# c_prepare SPACE ID WORK and c_launch run in one subshell. Status 100 means
# that the id is taken, 101 that sudo refused, and 102 that the request has assumed too much.
c_prepare() {
	c_space=$1 c_id=$2 c_work=$1/$3
	[ ! -e "$1/$2.run" ] || exit 100
	umask 077
	[ -p "$c_work/pipe" ] || { mkdir -p "$c_work" && mkfifo "$c_work/alive" "$c_work/stop" "$c_work/pipe"; } || return
	c_put log ''
}

# c_furnish adds what a supervisor needs. The pid will overwrite blanks, so that a full disk cannot disable the timeout.
c_furnish() { c_put supervise "$c_supervise" && c_put pid '               '; }

c_put() { c_print "$2" >"$c_work/$1"; }

# c_fact PATH TEXT. The name is a hash of the text, so a file that is there already is the same.
c_fact() { [ -s "$1" ] || c_print "$2" >"$1" || { rm -f "$1"; return 1; }; }

# c_launch CLAIM FLUSH STARTER...
c_launch() {
	# Held from before the claim, so that a claimed run never looks lost.
	exec 3<>"$c_work/alive" 4<>"$c_work/stop"
	set -C
	if ! command exec 5>"$c_space/$c_id.run"; then
		[ ! -e "$c_space/$c_id.run" ] || exit 100
		exit 1
	fi
	set +C
	if echo "$1" >&5 && true >"$c_space/$c_id.out"; then
		exec 5>&-
		$2
		shift 2
		umask "$c_umask"
		"$@" && exit
		c_say "${c_said-}"
		c_status=101
	else
		c_status=1
	fi
	rm -f "$c_space/$c_id.run" "$c_space/$c_id.out"
	exit $c_status
}

c_plain() { exec >/dev/null 2>&1 7>&-; c_detach /bin/sh "$c_work/supervise"; }

# c_ask ARGUMENT... runs sudo, and keeps its words in c_said. sudo gets none of this
# shell's streams, because it makes those that it logs non-blocking for all who share them.
c_ask() { c_said=$(LC_ALL=C sudo -n "$@" 2>&1); }

# c_ask_with PASSWORD ARGUMENT...
c_ask_with() { c_said=$(c_say "$1" | { shift; LC_ALL=C sudo -S -p '' "$@" 2>&1; }); }

# c_sudo [PASSWORD]
c_sudo() {
	exec 7>&-
	if [ $# = 0 ]; then
		c_ask /bin/sh "$c_work/supervise" detach
	else
		c_ask_with "$1" /bin/sh "$c_work/supervise" detach
	fi
}

# c_account USER prints nothing for the login user, "root" for root, and USER for a guest. It fails if there is no such account.
c_account() {
	c_said=$(id -u -- "$1" 2>/dev/null) || return
	case $c_said in "$c_uid") ;; 0) c_print root ;; *) c_print "$1" ;; esac
}

# c_guest ACCOUNT [PASSWORD] tries sudo first, so that a refusal leaves the run id free.
# A password that sudo does not ask for would reach the account, so then sudo gets none.
c_guest() {
	exec 7>&-
	if [ "$c_uid" = 0 ] && [ -z "$(command -v sudo)" ]; then
		c_way=su
	elif c_ask -k -u "$1" /bin/sh -c :; then
		c_way=sudo
	elif [ $# = 2 ] && c_ask_with "$2" -k -u "$1" /bin/sh -c :; then
		c_way=password
	else
		return 1
	fi
	{ echo $c_way; c_say "${2-}"; } | c_plain
}

# Blocks while the run has a supervisor. Opening the FIFO for writing first
# keeps the open for reading from blocking when it has none.
c_await() {
	command exec 6<>"$c_work/alive" 5<"$c_work/alive" && exec 6>&- && read -r c_rest <&5
}

# c_watch SPACE ID EVENT LOG reports once the run has no supervisor.
c_watch() {
	jobs >/dev/null
	(
		exec >/dev/null 2>&1
		c_claim "$1" "$2" && [ -z "$c_receipt" ] && [ -p "$c_work/alive" ] && c_await
		c_report "$@"
	) &
}

# c_report SPACE ID EVENT LOG sends the event, with what c_fetch prints. If nothing of that is wanted,
# it sends status 103 alone, as one line that mingles with no other event.
c_report() {
	if [ "$4" != always ] && c_claim "$1" "$2" && ! c_is_wanted "$c_receipt" "$1/$2.out" "$4"; then
		echo "$c_nonce $3 103" >&7
		return
	fi
	echo "$c_nonce $3 begins" >&7
	c_fetch "$1" "$2" >&7
	echo "$c_nonce $3 $?" >&7
}

# c_is_wanted RECEIPT OUTPUTS LOG, where LOG is "always" or "on-failure".
c_is_wanted() { [ "$3" = always ] || [ "$1" != "exited 0" ] || [ -s "$2" ]; }

# c_fetch SPACE ID prints claim, receipt, outputs, the nonce, the log's state and the log.
c_fetch() {
	c_claim "$1" "$2" || return 100
	printf '%s\n' "$c_name" "$c_since" "$c_receipt"
	[ ! -s "$1/$2.out" ] || head -c 1048577 "$1/$2.out"
	# The log may become log.old at any moment, so it is opened first. At worst it is then
	# read twice, and tail keeps only the second copy. The other order would skip it.
	c_log=whole
	{ command exec 5<"$c_work/log"; } 2>/dev/null || { c_log=gone && exec 5</dev/null; }
	if [ -f "$c_work/log.old" ]; then
		echo "${c_nonce}cut"
		cat "$c_work/log.old" - <&5 2>/dev/null | tail -c 1048576
	else
		echo "$c_nonce$c_log"
		[ $c_log = gone ] || if c_was_silent; then c_end_of_log; else LC_ALL=C cat <&5; fi 2>/dev/null
	fi
	exec 5<&-
}

# c_was_silent spares a program after a success that printed nothing. A shell reads slowly and drops NUL bytes,
# so it reads only a log that was still empty when the script ended.
c_was_silent() {
	[ "$c_receipt" = "exited 0" ] && [ ! -s "$c_work/ended" ] &&
		! IFS= read -r c_rest <"$c_work/log" && [ "$c_rest" = "<end of ${c_work##*/}>" ]
}

# c_cancel SPACE ID
c_cancel() {
	if c_claim "$1" "$2" && [ -p "$c_work/stop" ]; then
		echo cancelled 1<>"$c_work/stop"
	fi
}

# c_forget SPACE ID removes a run that has ended, with its own fact.
c_forget() {
	c_claim "$1" "$2" && [ -n "$c_receipt" ] || return
	case $c_rest in fact.*) c_file=${c_rest%% *} ;; *) c_file=$2.out ;; esac
	rm -f "$1/$2.run" "$1/$2.out" "$1/$c_file"
}

# c_aside EVENT COMMAND... runs what may take long without holding up other requests, and sends its status as the event.
c_aside() {
	(
		exec >/dev/null 2>&1
		c_event=$1
		shift
		"$@"
		echo "$c_nonce $c_event $?" >&7
	) &
}

# c_reuse PATH HASH COMMAND... finds an upload's content on the host, and runs the command on it. Its own space may have it
# under another name, as for a revert to a file that has since been renamed.
# A copy is hashed if it is another space's, or was edited after it came.
c_reuse() {
	umask 077
	c_reuse_tree "$1" "$2" && return
	for c_file in "$1" "${1%/*}"/* "$c_root"/spaces/*/"upload.$2"/*; do
		[ -f "$c_file" ] || continue
		if [ "${c_file%/*}" != "${1%/*}" ] || [ -n "$(find "$c_file" -newer "${1%/*}")" ]; then
			case $(sha256sum <"$c_file") in "$2"*) ;; *) continue ;; esac
		fi
		[ "$c_file" = "$1" ] || { rm -f "$1" && mkdir -p "${1%/*}" && ln "$c_file" "$1"; } || continue
		c_file=$1
		shift 2
		"$@" "$c_file"
		return
	done
	return 1
}

# c_drop SPACE ends the checks in a space, and removes it.
c_drop() {
	c_running=
	for c_file in "$1"/*.run; do
		c_id=${c_file##*/} && c_id=${c_id%.run}
		c_claim "$1" "$c_id" && [ -z "$c_receipt" ] && c_cancel "$1" "$c_id" && c_running="$c_running $c_id"
	done
	if [ -n "$c_running" ]; then
		(exec >/dev/null 2>&1 7>&-; for c_id in $c_running; do c_claim "$1" "$c_id" && c_await; done; exec rm -rf "$1") &
	else
		rm -rf "$1"
	fi
}

# c_claims SPACE prints "ID.run WORK BOOT FACTS... UPLOADS..." for each run.
c_claims() {
	for c_file in "$1"/*.run "$1"/.*.run; do
		[ -f "$c_file" ] || continue
		read -r c_rest <"$c_file"
		printf '%s\n' "${c_file##*/} $c_rest"
	done
}

# c_lock PREFIX OWNER SECONDS announces itself and then looks for others, so of
# two that race at most one goes on. Status 100 means busy, and it then prints the seconds that the holder has left.
c_lock() {
	c_now=$(date +%s) c_mine=$1.$2.$c_token
	[ -d "$c_root" ] || (umask 077 && mkdir -p "$c_root") || return
	echo "$$ $c_boot $((c_now + $3))" 1<>"$c_mine" || return
	for c_file in "$1".*; do
		case $c_file in "$1.$2".*) continue ;; esac
		{ read -r c_pid c_since c_until <"$c_file"; } 2>/dev/null || continue
		if [ "$c_since" = "$c_boot" ] && [ "$c_until" -gt "$c_now" ] && kill -0 "$c_pid" 2>/dev/null; then
			rm -f "$c_mine"
			echo $((c_until - c_now))
			return 100
		fi
		rm -f "$c_file"
	done
	c_drop_cut_checks
}

# c_drop_cut_checks removes the checks that a power cut has ended. No run collects them, and their files may hold secrets.
c_drop_cut_checks() {
	for c_file in "$c_root"/spaces/check.*/*.run; do
		{ read -r c_name c_since c_rest <"$c_file"; } 2>/dev/null || continue
		[ "$c_since" = "$c_boot" ] || rm -rf "${c_file%/*}"
	done
}

# c_marker NAME prints the nonce and then a marker, if there is one.
c_marker() {
	echo "$c_nonce"
	[ ! -e "$c_root/marker.$1" ] || cat "$c_root/marker.$1"
}

# c_room tries a write, and prints why it fails. Shells call a full disk an I/O error, or say nothing.
c_room() {
	c_file=$c_root/room.$c_token
	(umask 077; LC_ALL=C mkdir -p "$c_root" && printf '%8192s' '' | LC_ALL=C cat >"$c_file")
	rm -f "$c_file"
}

c_return() { return "$1"; }
