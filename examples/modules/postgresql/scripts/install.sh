ls ${PARAM_BIN_DIRECTORY:+"$PARAM_BIN_DIRECTORY/postgres"} /usr/lib/postgresql/*/bin/postgres 2>/dev/null | grep -q . ||
	fail "PostgreSQL is not installed on this host."
need_node_packages
make_home
echo restored=no >>"$CONCERTO_OUTPUT"
