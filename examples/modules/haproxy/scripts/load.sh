# Each configuration has a directory of its own for its key, so that renaming one file changes both.
prepare() {
	keys=$(mktemp -d "$home/keys.XXXXXX")
	{ print_config "$keys" && print_backends; } >"$config.new"
	sync "$config.new"
	echo 1 >"$home/states"
	parses "$config.new"
}

drop_former_keys() { for old in "$home"/keys.*; do [ "$old" = "$keys" ] || rm -r "$old"; done; }

serves() { now=$(worker) && [ -n "$now" ] && [ "$now" != "${former:-}" ]; }

launch() {
	write_launcher <<-END
		echo \$\$ >pid
		exec haproxy -W -f$(quote "$config") "\$@"
	END
	spawn "$@"
	await serves
}
