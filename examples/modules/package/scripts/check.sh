satisfied || {
	echo "The installed version of $PARAM_PACKAGE is ${version:-none}." >&2
	exit 1
}
