vet_secrets
# The guard learns of files that the service has not had so far.
[ ! -d "$notes/guard" ] || file_digests >"$notes/guard/tried"
with_environment next /bin/sh -euc "$PARAM_VALIDATE"
