running || fail "PgBouncer does not run."
! paused || fail "PgBouncer is paused."
expect_unit
