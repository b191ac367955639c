case $PARAM_DIRECTORY in
/*) home=$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
*) home=$PWD/$PARAM_DIRECTORY/$CONCERTO_INSTANCE ;;
esac

# With its boot and start time, a number names one process for good. A zombie has none.
identity() {
	awk -v boot="$(cat /proc/sys/kernel/random/boot_id)" \
		'{ sub(/.*\) /, ""); if ($1 != "Z") print boot, $20 }' "/proc/$1/stat" 2>/dev/null
}

running() { [ -s "$home/pid" ] && read -r pid born <"$home/pid" && [ -n "$born" ] && [ "$(identity "$pid")" = "$born" ]; }
