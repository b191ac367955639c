has_data || fail "$data is empty, so only an apply may start this server."
