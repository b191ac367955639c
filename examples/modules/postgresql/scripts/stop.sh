shut_down
! has_data || as_owner touch "$data/standby.signal"
