PATH=$PATH:/usr/sbin
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
# The master process stays root, and its workers change to the account that the configuration names.
config=$home/haproxy.cfg log=$home/haproxy.log owner=root

fail() {
	printf '%s\n' "$@" >&2
	exit 1
}

# The command line tells our process from one that got its number after a reboot.
alive() { grep -qsF -- "$config" "/proc/$1/cmdline"; }

running() { pid=$(cat "$home/pid" 2>/dev/null) && alive "$pid"; }

await_end() { while alive "$1"; do sleep 0.05; done; }

# ask COMMAND prints the answer of the process that serves.
ask() {
	perl -MIO::Socket::UNIX -e 'alarm 10; chdir shift; $s = IO::Socket::UNIX->new("socket") or exit 1; print $s "@ARGV\n"; print <$s>' "$home" "$1"
}

worker() { ask 'show info' | sed -n 's/^Pid: //p'; }
