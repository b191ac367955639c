# Disabled too, so that a reboot does not start what the assembly has stopped.
[ ! -e "$unit_file" ] || systemctl disable --now "$unit"
