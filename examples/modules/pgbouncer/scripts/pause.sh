# Transactions under way finish, and new ones wait. Those on a dead server never finish, so they are cut off.
running || exit 0
console "PAUSE $USE_PRIMARY_DATABASE" "$PARAM_DRAIN_SECONDS" || console "KILL $USE_PRIMARY_DATABASE"
