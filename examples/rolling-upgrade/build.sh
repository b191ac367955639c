#!/bin/sh
# Builds the releases of ./shop into DIRECTORY, by default ./releases.
set -eu
cd "$(dirname "$0")"
for release in 1 2 3 4 5; do
	CGO_ENABLED=0 GOOS=linux go build -ldflags "-s -w -X main.release=$release" -o "${1:-releases}/shop-$release" ./shop
done
