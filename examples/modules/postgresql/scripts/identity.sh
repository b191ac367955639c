# make_identity ADDRESS gives this instance a certificate. Every host makes the same authority from the cluster's key.
make_identity() {
	CLUSTER_KEY=$(kept_key $USE_KEEPER_SERVERS)
	[ -n "$CLUSTER_KEY" ] || CLUSTER_KEY=$(cipher "$USE_KEY_SEALED")
	export CLUSTER_KEY
	case $1 in *:*) name=IP:$1 ;; *[!0-9.]*) name=DNS:$1 ;; *) name=IP:$1 ;; esac
	certify -subj /CN=cluster -key /dev/stdin -addext keyUsage=keyCertSign -addext basicConstraints=CA:TRUE -out "$home/authority.pem"
	[ -s "$home/identity.key" ] || openssl genpkey -algorithm ed25519 | write "$home/identity.key"
	certify -subj /CN=member -key "$home/identity.key" -CA "$home/authority.pem" -CAkey /dev/stdin \
		-addext "subjectAltName=$name" -out "$home/identity.pem"
}

# A wrong password unseals a wrong key, so a server keeps one only once etcd has accepted it.
keep_key() { printf '%s\n' "$CLUSTER_KEY" | write "$home/cluster.key"; }

# An Ed25519 key in PKCS #8 is a fixed header and 32 bytes. The account could not open a pipe of root's by its name, so it makes its own.
certify() {
	pkcs8=$(printf '%s\n' MC4CAQAwBQYDK2VwBCIEIA== "$CLUSTER_KEY" | base64 -d | base64)
	printf -- '-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n' "$pkcs8" |
		as_owner sh -c 'cat | openssl req -x509 -config /dev/null -days 36500 -addext subjectKeyIdentifier=hash "$@"' sh "$@"
}
