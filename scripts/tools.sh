#!/bin/sh
# Usage: tools.sh PROGRAM...
# Installs a pinned version of each program into .tools/bin, unless PATH has one.
# terraform-VERSION and tofu-VERSION are those versions, under those names.
set -eu

terraform_version=1.15.5
tofu_version=1.11.5
lint_version=2.12.2
ansible_version=2.20.3
docs_version=0.25.0
compose_version=5.5.1

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$tools/bin:$PATH

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
	echo "$*" >&2
	exit 1
}

# from_conda PROGRAM PACKAGE=VERSION
from_conda() {
	micromamba create --quiet --yes --prefix "$tools/conda/$1" --override-channels --channel conda-forge "$2"
	ln -sf "../conda/$1/bin/${1%-[0-9]*}" "$tools/bin/$1"
}

# from_release PROGRAM VERSION URL: the maker's archive, checked against the maker's list of hashes.
from_release() {
	has curl && has unzip || fail "Put $1 on PATH, or install curl and unzip so that it can be downloaded."
	name=${1%-[0-9]*}
	archive=${name}_$2_$(go env GOHOSTOS)_$(go env GOHOSTARCH).zip
	download=$tools/download
	mkdir -p "$download"
	curl -fsSL -o "$download/$archive" "$3/$archive"
	expected=$(curl -fsSL "$3/${name}_$2_SHA256SUMS" | awk -v name="$archive" '$2 == name { print $1 }')
	actual=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$download/$archive")
	[ "${actual%% *}" = "$expected" ] || fail "$archive does not have its published checksum."
	unzip -oq "$download/$archive" "$name" -d "$download"
	mv "$download/$name" "$tools/bin/$1"
	rm -r "$download"
}

for program; do
	has "$program" && continue
	echo "Installing $program into .tools/" >&2
	mkdir -p "$tools/bin"
	if has micromamba; then source=conda; else source=maker; fi
	case $program in
	terraform) version=$terraform_version ;;
	tofu) version=$tofu_version ;;
	*) version=${program#*-} ;;
	esac
	case $program:$source in
	terraform*:conda) from_conda "$program" "terraform=$version" ;;
	terraform*:maker) from_release "$program" "$version" "https://releases.hashicorp.com/terraform/$version" ;;
	tofu*:conda) from_conda "$program" "opentofu=$version" ;;
	tofu*:maker) from_release "$program" "$version" "https://github.com/opentofu/opentofu/releases/download/v$version" ;;
	golangci-lint:conda) from_conda golangci-lint "golangci-lint=$lint_version" ;;
	golangci-lint:maker) GOBIN=$tools/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$lint_version" ;;
	ansible-playbook:conda) from_conda ansible-playbook "ansible-core=$ansible_version" ;;
	docker-compose:conda) from_conda docker-compose "docker-compose=$compose_version" ;;
	tfplugindocs:*) GOBIN=$tools/bin go install "github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs@v$docs_version" ;;
	*) fail "Put $program or micromamba on PATH." ;;
	esac
done
