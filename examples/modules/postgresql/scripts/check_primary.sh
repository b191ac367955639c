# No query is made: a server that is slow to answer must not be restarted for it.
ready || fail "The server does not run."
! read_only || fail "The server is read-only."
