#!/bin/sh
# Usage: install.sh VERSION
# Puts bin/terraform-provider-concerto where Terraform and OpenTofu look for local providers.
# A lock file pins a version's checksum, so each new build gets its own patch number and
# earlier builds stay.
set -eu
cd "$(dirname "$0")/.."

binary=terraform-provider-concerto
series=${1%.*}
platform=$(go env GOOS)_$(go env GOARCH)
plugins=$HOME/.terraform.d/plugins/terraform.local/concerto/concerto

patch=$(date +%s)
newest=
for installed in "$plugins/$series".*/"$platform/$binary"; do
	newest=$installed
done
if cmp -s "bin/$binary" "$newest"; then
	echo "This build is already installed: $newest"
	exit 0
fi
while [ -e "$plugins/$series.$patch" ]; do patch=$((patch + 1)); done

mkdir -p "$plugins/$series.$patch/$platform"
cp "bin/$binary" "$plugins/$series.$patch/$platform/"
echo "Installed terraform.local/concerto/concerto $series.$patch in $plugins"
echo "A directory that has a lock file keeps its build until you run 'terraform init -upgrade' there."
