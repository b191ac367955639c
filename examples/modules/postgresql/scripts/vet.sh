# A first start tries the values itself, once it has its packages.
patroni_runs || exit 0
vet_ports "$PARAM_ADDRESS" "$PARAM_PORT" "$PARAM_API_PORT"
program vet
