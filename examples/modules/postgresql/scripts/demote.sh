# The server comes back read-only, so that its successor can fetch from it whatever it lacks.
# As the undo of a promotion, this leaves a server that never became writable running, and points it back at its primary.
has_data || exit 0
if ! read_only || [ -e "$home/promoting" ]; then shut_down; fi
stream_from "$(cat "$home/upstream" 2>/dev/null)"
running || launch_read_only
