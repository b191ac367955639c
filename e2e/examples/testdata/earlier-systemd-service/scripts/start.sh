# Within double quotes, an environment file escapes the same four characters as a shell.
assign() {
	printf '%s="' "$1"
	printf %s "$2" | sed 's/[\\"`$]/\\&/g'
	printf '"\n'
}

install -m 600 /dev/null "$environment_file"
{
	for name in $(awk 'BEGIN { for (name in ENVIRON) if (name ~ /^USE_[A-Z0-9_]+$/) print name }' | sort); do
		assign "$name" "$(printenv "$name")"
	done
	eval "$PARAM_ENVIRONMENT"
} >"$environment_file"

cat >"$unit_file" <<END
$mark
[Unit]
Description=$CONCERTO_INSTANCE
Wants=network-online.target
After=network-online.target

[Service]
Type=exec
Restart=on-failure
EnvironmentFile=$environment_file
$PARAM_SERVICE

[Install]
WantedBy=multi-user.target
END
chmod 644 "$unit_file"

systemctl daemon-reload
systemctl enable "$unit"
systemctl restart "$unit"

ready() (
	set -a
	. "$environment_file"
	exec /bin/sh -euc "$PARAM_READY"
)
until ready >/dev/null 2>&1 && systemctl is-active --quiet "$unit"; do
	if ! systemctl is-active --quiet "$unit"; then
		systemctl status --no-pager "$unit" || true
		echo "The service ended before it was ready."
		exit 1
	fi >&2
	sleep 0.2
done
