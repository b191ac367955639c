shut_down
! has_data || touch "$data/standby.signal"
