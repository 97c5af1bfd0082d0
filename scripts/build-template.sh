#!/usr/bin/env bash
# Builds the configured template with the installed agentbox, and exports it.
# It takes the flags of `agentbox template build`, such as --force and --network.
set -euo pipefail
PATH=$PATH:$HOME/.local/bin
if ! type -P agentbox >/dev/null; then
	echo "build-template.sh: agentbox is not on PATH; install it with: ./install.sh" >&2
	exit 1
fi
exec agentbox template build --export "$@"
