patroni_runs || fail "Patroni does not run; see $log."
expect_unit
program check
