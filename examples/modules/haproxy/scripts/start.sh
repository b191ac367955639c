(umask 022 && mkdir -p "$home")
chmod 700 "$home"
load
