program look >>"$CONCERTO_OUTPUT"
