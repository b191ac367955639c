stop_server
take_ports "$PARAM_ADDRESS" "$PARAM_PORT"
prepare
mv "$config.new" "$config"
launch
drop_former_keys
