# Never SIGKILL: a node that vanishes counts against the quorum, while one that leaves does not.
running || exit 0
kill "$pid"
while grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$pid/status"; do sleep 0.1; done
