vet_password
find_ip
make_scratch

if [ "$PARAM_SCHEME" = https ]; then
	[ -s "${PARAM_KEY:-}" ] || fail "The key of $CONCERTO_INSTANCE's certificate is empty."
	[ "$ip" = "$PARAM_HOST_ADDRESS" ] && subject=-verify_ip || subject=-verify_hostname
	trusts() { openssl verify -CAfile "$1" -untrusted "$PARAM_CERTIFICATE" -purpose "$2" $subject "$PARAM_HOST_ADDRESS" "$PARAM_CERTIFICATE"; }
	trusts "$PARAM_CA" sslserver && trusts "$PARAM_CA" sslclient ||
		fail "The certificate of $CONCERTO_INSTANCE must be signed by the CA, name $PARAM_HOST_ADDRESS, and serve for both a server and a client."
	[ "$(openssl pkey -in "${PARAM_KEY:-}" -passin pass: -pubout)" = "$(openssl x509 -in "$PARAM_CERTIFICATE" -noout -pubkey)" ] ||
		fail "The key of $CONCERTO_INSTANCE does not belong to its certificate."
	! running || ! grep -qz -- ^--cert-file= "/proc/$pid/cmdline" || [ "$GROUP" = "$CONCERTO_INSTANCE" ] || trusts "$home/ca.pem" sslclient ||
		fail "The other members would not trust the new certificate. Add the new CA to the old one in tls.ca, and apply that first."
fi

running || exit 0
vet_ports "$ip" "$PARAM_CLIENT_PORT" "$PARAM_PEER_PORT"
# etcd has no dry run, so a cluster of one tries the flags. It listens on sockets in its own directory.
flags=$(print_flags "$scratch")
eval "set --$flags"
answers() { [ -S client:0 ] && serves unix://client:0; }
trial answers etcd --logger=zap "$@" --name=trial --data-dir=data --listen-metrics-urls= --log-outputs=stderr \
	--listen-client-urls=unix://client:0 --advertise-client-urls=unix://client:0 \
	--listen-peer-urls=unix://peer:0 --initial-advertise-peer-urls=unix://peer:0 --initial-cluster=trial=unix://peer:0 ||
	fail "etcd rejects the new flags, so the member keeps running with the old ones."
