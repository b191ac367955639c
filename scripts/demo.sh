#!/bin/sh
# Applies, changes and destroys examples/quickstart in a temporary directory.
set -eu
cd "$(dirname "$0")/.."
. scripts/sandbox.sh

mkdir "$sandbox/quickstart"
cp -R examples/quickstart/main.tf examples/quickstart/greeter "$sandbox/quickstart/"
cd "$sandbox/quickstart"

step() { printf '\n==> %s\n\n' "$*"; }

# Destroy runs on every way out, so that no process is left behind.
finish() {
	step "Destroy: the client stops before its server"
	"$cli" destroy -auto-approve || { echo "The demo's state is in $PWD" >&2 && exit 1; }
	step "The actions, in the order in which they ended"
	cat run/history
	rm -rf "$sandbox"
}

"$cli" init >/dev/null
trap finish EXIT
trap 'exit 130' INT TERM

step "Deploy: both build at once, and the client starts when the server is up"
"$cli" apply -auto-approve
step "The client has received: $(cat run/client.ready)"

step "Change the server's greeting: the client steps aside by itself"
"$cli" apply -auto-approve -var greeting=Bonjour
step "The client has received: $(cat run/client.ready)"
