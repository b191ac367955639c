mkdir -p "$home"
[ -z "${PARAM_PROGRAM:-}" ] || install -m 755 "$PARAM_PROGRAM" "$home/program"
