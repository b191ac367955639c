program steer
# The lookouts look again after each action that sets an output of their port.
echo steered=yes >>"$CONCERTO_OUTPUT"
