make_scratch
print_config "$scratch" >"$scratch/haproxy.cfg"
parses "$scratch/haproxy.cfg" || fail "HAProxy rejects the new configuration. One that runs keeps the old one."
vet_ports "$PARAM_ADDRESS" "$PARAM_PORT"
