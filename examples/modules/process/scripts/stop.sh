[ "$CONCERTO_GOAL" != running ] || vet
stop_process
