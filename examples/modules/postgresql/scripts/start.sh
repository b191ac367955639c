as_owner test -w "$home" || fail "The account $PARAM_OS_USER cannot reach $home."
# Every server starts read-only, whatever it was before. One without data gets it when it takes its role.
vet_passwords
shut_down
has_data || retire
write_config
rm -f "$home/upstream"
stream_from ""
! has_data || launch_standby
