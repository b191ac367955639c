retire
[ -d "$home" ] || exit 0
! running || fail "A server still runs in $home."
kept=$home.removed-$(date -u +%Y%m%dT%H%M%SZ)
mv -T "$home" "$kept"
echo "The node's files are kept in $kept."
