# A host has a copy if an apply was lost with its work directory. Servers may be running with that one.
secret=$(printf '%s\n' "${USE_COPIES_SECRET:-}" | awk 'NF { print; exit }')
# An Ed25519 key in PKCS #8 is a fixed header and 32 random bytes.
[ -n "$secret" ] ||
	secret=$({ printf '\060\056\002\001\000\060\005\006\003\053\145\160\004\042\004\040' && dd if=/dev/urandom bs=32 count=1 2>/dev/null; } | base64)
[ ${#secret} = 64 ]
echo "secret=$secret" >>"$CONCERTO_OUTPUT"
