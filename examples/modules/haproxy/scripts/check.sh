running && [ -n "$(worker)" ] || fail "HAProxy does not run, or does not answer; see $log."
expect_unit
