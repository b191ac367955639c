expect_answer
! read_only || fail "The server is read-only."
