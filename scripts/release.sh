#!/usr/bin/env bash
# Builds the release archive, from which install.sh installs without Go.
set -euo pipefail
source_dir=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
# shellcheck source=scripts/lib/host.sh
. "$source_dir/scripts/lib/host.sh"

if (($# < 1 || $# > 2)) || [[ ! $1 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
	say "Usage: scripts/release.sh VERSION [FOLDER]" "" "VERSION is such as 1.2.3. The archive and SHA256SUMS go to FOLDER (default: dist/)."
	exit 2
fi
version=${1#v}
out=$(realpath --canonicalize-missing "${2:-$source_dir/dist}")
name=agentbox-$version-linux-amd64
require_go "$source_dir"
cd "$source_dir"
export GOOS=linux GOARCH=amd64

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/$name
mkdir -p "$tree/bin" "$out"
build_programs . "$tree/bin" -ldflags "-s -w -X agentbox/internal/version.Release=$version"
cp -r --parents install.sh scripts/lib/host.sh config docs README.md LICENSE "$tree/"

# The programs hold these modules, whose licences must travel with them.
{
	echo "go $(go env GOROOT)"
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/...
} | sort -u | while read -r module folder; do
	[[ $module ]] || continue
	mkdir -p "$tree/licenses/$module"
	find -H "$folder" -maxdepth 1 \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) ! -type d \
		-exec install -m 644 -t "$tree/licenses/$module" {} +
done

tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX --mtime=@"${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}" \
	-czf "$out/$name.tar.gz" "$name"
cd "$out"
sha256sum agentbox-*.tar.gz >SHA256SUMS
echo "$out/$name.tar.gz"
