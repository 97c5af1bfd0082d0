#!/usr/bin/env bash
# Measures agentbox beside its baselines, in folders of its own, and prints a table.
set -euo pipefail
called_from=$PWD
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=scripts/lib/host.sh
. scripts/lib/host.sh

readonly srt=@anthropic-ai/sandbox-runtime@0.0.84
NEEDS+=("socat socat socat socat" "rg ripgrep ripgrep ripgrep")

usage="Usage: scripts/bench.sh [--template FILE] [--run PATTERN] [--rounds N] [--yes]

  --template FILE  load this exported template instead of building one
  --run PATTERN    only some of: start exec diff proxy server idle scale
  --rounds N       how often to measure each slow row (default: 7)
  --yes            install missing system packages without asking"
agreed=false template=(build) options=()
while (($#)); do
	case $1:${2-} in
	--template:?*) template=(load "$(cd "$called_from" && realpath "$2")") && shift ;;
	--run:?* | --rounds:[1-9]*) options+=("$1" "$2") && shift ;;
	--yes:*) agreed=true ;;
	--help:* | -h:*) echo "$usage" && exit ;;
	*) say "bench.sh: cannot use the argument $1" "$usage" && exit 2 ;;
	esac
	shift
done
install_packages "$agreed"

cache=${XDG_CACHE_HOME:-$HOME/.cache}/agentbox-dev
mkdir -p "$cache"
BENCH_DIR=$(mktemp -d "$cache/bench-XXXXXX")
trap 'rm -rf "$BENCH_DIR"' EXIT
CGO_ENABLED=0 go build -ldflags '-s -w' -o "$BENCH_DIR/bin/" ./test/bench/...
tools=$cache/${srt##*/}
[[ -x $tools/node_modules/.bin/srt ]] || npm install --prefix "$tools" --ignore-scripts --no-audit --no-fund --loglevel=error "$srt" >&2
XDG_CONFIG_HOME=$BENCH_DIR/config GOENV=$(go env GOENV) ./install.sh --prefix "$BENCH_DIR" >&2

unset AGENTBOX_SANDBOX_NAME AGENTBOX_TEMPLATE_SETUP
printf '[user]\nname = Benchmark\nemail = bench@agentbox.example\n' >"$BENCH_DIR/gitconfig"
export BENCH_DIR PATH=$BENCH_DIR/bin:$tools/node_modules/.bin:$PATH GIT_CONFIG_GLOBAL=$BENCH_DIR/gitconfig GIT_CONFIG_NOSYSTEM=1 \
	XDG_CONFIG_HOME=$BENCH_DIR/config XDG_DATA_HOME=$BENCH_DIR/data XDG_STATE_HOME=$BENCH_DIR/state XDG_CACHE_HOME=$cache \
	AGENTBOX_BACKEND=qemu AGENTBOX_NETWORK=none AGENTBOX_MEMORY=2G AGENTBOX_CPUS=${AGENTBOX_CPUS:-2}
agentbox template "${template[@]}" >&2
AGENTBOX_TEMPLATE=$(agentbox template ls --json | sed -n 's/.*"name": "\(.*\)".*/\1/p') "$BENCH_DIR/bin/bench" "${options[@]}"
