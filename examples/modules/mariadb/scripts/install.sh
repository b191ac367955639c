command -v mariadbd >/dev/null || fail "MariaDB is not installed on this host."
(umask 022 && mkdir -p "$home")
mkdir -p "$data"
touch "$log"
chmod 700 "$home" "$data"
chown "$owner" "$home" "$data" "$log"
