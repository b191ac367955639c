#!/bin/sh
# Validates a copy of every directory under examples/ that holds a .tf file.
set -eu
cd "$(dirname "$0")/.."
. scripts/sandbox.sh
trap 'rm -rf "$sandbox"' EXIT

cp -R examples "$sandbox/"
cd "$sandbox"
"$cli" fmt -check -diff -recursive examples

for directory in $(find examples -name .terraform -prune -o -name '*.tf' -exec dirname {} \; | sort -u); do
	echo "$directory"
	# The snippets of the reference pages leave out the provider's source.
	if ! grep -q required_providers "$directory"/*.tf; then
		printf 'terraform {\n  required_providers {\n    concerto = { source = "terraform.local/concerto/concerto" }\n  }\n}\n' >"$directory/required.tf"
	fi
	"$cli" -chdir="$directory" init -backend=false >/dev/null
	"$cli" -chdir="$directory" validate >/dev/null
done
