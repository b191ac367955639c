answers() { sql -e 'DO 1'; }

! running || fail "A server already runs in $home."
if [ -e "$data/grastate.dat" ] || [ -e "$home/joining" ]; then
	fail "$data belongs to a Galera cluster, so it is not started alone."
fi
if ! has_data; then
	may_create || fail "$data is empty, but this database has held data. Put that data there, then apply again."
	create_database
fi
write_config
launch answers
grant
