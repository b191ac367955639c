key=$(kept_key $PARAM_SERVERS) offer=
[ -z "$key" ] || offer=$(cipher "$key")
printf 'offer=%s\ncopy=%s\n' "$offer" "${offer:-${OUTPUT_COPY:-}}" >>"$CONCERTO_OUTPUT"
