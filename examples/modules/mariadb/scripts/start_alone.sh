if [ -e "$data/grastate.dat" ] || [ -e "$home/joining" ]; then
	fail "$data belongs to a Galera cluster, so it is not started alone."
fi
prepare "$PARAM_BOOT_ALONE" "$PARAM_PORT" </dev/null
if ! has_data; then
	may_create || fail "$data is empty, but this database has held data. Put that data there, then apply again."
	create_database
fi
spawn
await sql -e 'DO 1'
rm -f "$home/starting"
grant
