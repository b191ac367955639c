export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
set -f
PATH=$PATH:/usr/sbin:/sbin

# Prints nothing unless the package is installed.
installed_version() {
	dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$PARAM_PACKAGE" 2>/dev/null | sed -n 's/^installed //p'
}

satisfied() {
	version=$(installed_version)
	case $version in '') false ;; ${PARAM_VERSION:-*}) true ;; *) false ;; esac
}
