# Only the process counts: a server that is slow to answer must not be restarted for it.
running || fail "The server does not run."
