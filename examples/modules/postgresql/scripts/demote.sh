# The server comes back read-only, so that its successor can fetch from it whatever it lacks.
! has_data || step_down
