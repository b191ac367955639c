[ -x "$bin/postgres" ] || fail "PostgreSQL is not installed on this host: there is no $bin/postgres."
version=$("$bin/postgres" --version | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
[ "$version" -ge 15 ] || fail "This host has PostgreSQL $version, and the module needs 15 or later."
(umask 022 && mkdir -p "$home")
chmod 700 "$home"
expect_account
[ -z "$become" ] || chown "$uid" "$home"
