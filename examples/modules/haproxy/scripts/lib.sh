PATH=$PATH:/usr/sbin
case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac
config=$home/haproxy.cfg

# The command line tells our process from one that got its number after a reboot.
alive() { grep -qsF -- "$config" "/proc/$1/cmdline"; }

running() { pid=$(cat "$home/pid" 2>/dev/null) && alive "$pid"; }

await_end() { while alive "$1"; do sleep 0.05; done; }
