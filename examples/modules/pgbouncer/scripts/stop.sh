! running || console PAUSE "$PARAM_DRAIN_SECONDS" || echo "Transactions that are still open are cut off."
stop_server
retire_unless_headed_for serving
