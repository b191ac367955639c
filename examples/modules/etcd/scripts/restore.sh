sha256sum <"${PARAM_SNAPSHOT:-}" | cmp -s - "$home/restored" ||
	fail "Only a new cluster starts from a snapshot. Give the module another name too, or take restore out."
