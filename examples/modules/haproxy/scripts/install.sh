command -v haproxy >/dev/null || fail "HAProxy is not installed on this host."
(umask 022 && mkdir -p "$home")
chmod 700 "$home"
