# Only the process counts: a server that is slow to answer must not be restarted for it.
running || fail "The server does not run; see $log."
[ ! -e "$home/starting" ] || fail "The server is still starting, or looks for its cluster; see $log."
expect_unit
