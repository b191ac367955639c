# make_identity ADDRESS gives this instance a certificate. Every host makes the same authority from the cluster's key, which stays out of its directory.
make_identity() {
	case $1 in *:*) name=IP:$1 ;; *[!0-9.]*) name=DNS:$1 ;; *) name=IP:$1 ;; esac
	certify -subj /CN=cluster -key /dev/stdin -addext keyUsage=keyCertSign -addext basicConstraints=CA:TRUE -out "$home/authority.pem"
	[ -s "$home/identity.key" ] || openssl genpkey -algorithm ed25519 | write "$home/identity.key"
	certify -subj /CN=member -key "$home/identity.key" -CA "$home/authority.pem" -CAkey /dev/stdin \
		-addext "subjectAltName=$name" -out "$home/identity.pem"
}

# The account could not open a pipe of root's by its name, so it makes its own.
certify() {
	printf -- '-----BEGIN PRIVATE KEY-----\n%s\n-----END PRIVATE KEY-----\n' "$USE_KEY_SECRET" |
		as_owner sh -c 'cat | openssl req -x509 -config /dev/null -days 36500 -addext subjectKeyIdentifier=hash "$@"' sh "$@"
}
