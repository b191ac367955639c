retire
[ -d "$home" ] || exit 0
cd "$home"
rm -rf haproxy.cfg haproxy.cfg.* haproxy.log keys.* inputs.json pid ports run socket states
rmdir --ignore-fail-on-non-empty "$home"
