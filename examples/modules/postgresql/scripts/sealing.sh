# cipher KEY seals a key, or unseals it. With no salt and no checksum, all hosts give the same result, and it confirms no guess of the password.
cipher() {
	result=$(printf '%s\n' "$1" | base64 -d | openssl enc -aes-256-ctr -nosalt -pbkdf2 -iter 200000 -pass env:PARAM_REPLICATION_PASSWORD | base64)
	[ ${#result} = 44 ] || fail "The cluster's key cannot be sealed or unsealed."
	echo "$result"
}

# kept_key SERVER... prints the cluster's key if one of these servers of this host has it.
kept_key() {
	for name; do
		[ ! -s "${home%/*}/$name/cluster.key" ] || { as_owner cat "${home%/*}/$name/cluster.key"; return; }
	done
}
