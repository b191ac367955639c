# shellcheck shell=sh
# Sourced from the top directory. Sets $cli to a CLI that sees only the provider in bin/,
# and $sandbox to a temporary directory that the caller removes.
PATH=$PWD/.tools/bin:$PATH
if ! cli=$(command -v terraform || command -v tofu); then
	scripts/tools.sh terraform
	cli=$PWD/.tools/bin/terraform
fi

sandbox=$(mktemp -d)
plugin=$sandbox/mirror/terraform.local/concerto/concerto/0.1.0/$(go env GOOS)_$(go env GOARCH)
mkdir -p "$plugin"
cp bin/terraform-provider-concerto "$plugin/"
printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$sandbox/mirror" >"$sandbox/cli.tfrc"
export TF_CLI_CONFIG_FILE="$sandbox/cli.tfrc" CHECKPOINT_DISABLE=1 TF_IN_AUTOMATION=1 TF_INPUT=0
