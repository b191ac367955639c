#!/bin/sh
# Applies, changes and destroys examples/quickstart in a temporary directory.
set -eu
cd "$(dirname "$0")/.."
. scripts/sandbox.sh
provider=$PWD/bin/terraform-provider-concerto

mkdir "$sandbox/quickstart"
cp -R examples/quickstart/main.tf examples/quickstart/greeter "$sandbox/quickstart/"
cd "$sandbox/quickstart"

step() { printf '\n==> %s\n\n' "$*"; }

# quietly COMMAND... shows the provider's progress, and the CLI's own output only if it fails.
quietly() {
	"$provider" exec -- sh -c '"$@" >log 2>&1 || { cat log; exit 1; }' sh "$cli" "$@"
}

# Destroy runs on every way out, so that no process is left behind.
finish() {
	step "Destroy: the client stops before its server"
	quietly destroy -auto-approve || { echo "The demo's state is in $PWD" >&2 && exit 1; }
	rm -rf "$sandbox"
}

"$cli" init >/dev/null
trap finish EXIT
trap 'exit 130' INT TERM

step "Deploy: both build at once, and the client starts when the server is up"
quietly apply -auto-approve
echo "The client has received: $(cat run/client.ready)"

step "Change the server's greeting: the plan has the client step aside"
quietly plan -out=plan -var greeting=Bonjour
"$cli" show -json plan | "$provider" review | grep '^|'
quietly apply plan
echo "The client has received: $(cat run/client.ready)"
