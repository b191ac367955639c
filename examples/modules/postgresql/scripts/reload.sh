vet_passwords
write_config
write_boot
reload
read_only || grant
