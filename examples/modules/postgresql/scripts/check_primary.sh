expect_answer
expect_unit
! read_only || fail "The server is read-only."
