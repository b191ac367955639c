enforced() { anonymously "$client_url" get concerto-health 2>&1 | grep -qE 'user name is empty|permission denied'; }

# etcdctl reads a new password only up to the first space.
vet_password() {
	[ "$PARAM_AUTHENTICATION" = true ] || return 0
	case ${PARAM_ROOT_PASSWORD:-} in '' | *[[:space:]]*) fail "The password of etcd's user root is empty, or holds white space." ;; esac
}

authenticate() {
	wanted=${PARAM_ROOT_PASSWORD:-} former=$(former_password)
	if [ "$PARAM_AUTHENTICATION" = false ]; then
		# Authentication that was turned on by hand stays on.
		[ -z "$former" ] || with_password "$former" "$client_url" auth disable || return
		rm -f "$home/password"
		return
	fi
	if ! enforced; then
		{ echo_password | anonymously "$client_url" user add root --interactive=false ||
			echo_password | anonymously "$client_url" user passwd root --interactive=false; } &&
			anonymously "$client_url" user grant-role root root && anonymously "$client_url" auth enable || return
	elif [ "$wanted" != "$former" ] && ! with_password "$wanted" "$client_url" user get root; then
		echo_password | with_password "$former" "$client_url" user passwd root --interactive=false || return
	fi
	echo_password | write "$home/password"
}

echo_password() { printf '%s\n' "$wanted"; }

secure() { patiently "The cluster does not accept the password of its user root." authenticate; }
