retire
rm -f "$config" "$home/users" "$home/pid" "$home/ports" "$home/run" "$home/server.key" "$home/primary" "$home/follow"
