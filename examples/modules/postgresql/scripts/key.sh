# An offer is the key that servers have. A host has a copy if an apply was lost with its work directory, and servers may be starting with that one.
sealed=$(printf '%s\n' "${USE_OFFERS_OFFER:-}" "${OUTPUT_SEALED:-}" "${USE_COPIES_COPY:-}" | awk 'NF { print; exit }')
# Any 32 bytes unseal to a key.
[ -n "$sealed" ] || sealed=$(dd if=/dev/urandom bs=32 count=1 2>/dev/null | base64)
[ ${#sealed} = 44 ]
echo "sealed=$sealed" >>"$CONCERTO_OUTPUT"
