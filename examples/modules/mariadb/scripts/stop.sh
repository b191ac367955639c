stop_server
retire_unless_headed_for alone member
# A server that an earlier release deployed has no note of its user yet.
[ ! -d "$home" ] || [ -e "$home/account" ] || note_account
