shut_down
! has_data || write "$data/standby.signal" </dev/null
retire_unless_headed_for primary standby
