write_config
reload
read_only || grant
