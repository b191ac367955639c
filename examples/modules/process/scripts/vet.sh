vet() {
	/bin/sh -nc "$PARAM_NEXT_COMMAND" || fail "The command is not valid shell text."
	for name in $PARAM_SECRET_NAMES; do
		[ -n "$(printenv "PARAM_NEXT_SECRET_$(echo "$name" | tr a-z A-Z)")" ] || fail "The secret for $name is empty."
	done
}
