#!/bin/sh
# Runs the script on standard input from a file, so that no command in it can
# swallow the rest.
set -eu
exec 2>&1
script=$(mktemp)
trap 'rm -f "$script"' EXIT
cat >"$script"
chmod 700 "$script"
DEBIAN_FRONTEND=noninteractive "$script" </dev/null
