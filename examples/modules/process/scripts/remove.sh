stop_process
# What the process wrote is not ours to delete.
[ -d "$home" ] || exit 0
rm -f "$home/program" "$home/pid" "$home/output.log" "$home/ready.log" "$home/ready.new"
rmdir --ignore-fail-on-non-empty "$home"
