#!/usr/bin/env bash
# Runs every check of the project, after installing what the checks need.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
# shellcheck source=scripts/lib/host.sh
. scripts/lib/host.sh

readonly linter=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
readonly actionlint=github.com/rhysd/actionlint/cmd/actionlint@v1.7.7
NEEDS+=(
	"shellcheck shellcheck shellcheck ShellCheck"
	"tmux tmux tmux tmux"
	"git-lfs git-lfs git-lfs git-lfs"
	"curl curl curl curl"
	"ssh-add openssh-client openssh openssh-clients"
	# The race detector needs cgo.
	"gcc gcc gcc gcc"
	"/usr/include/stdlib.h libc6-dev glibc glibc-devel"
)

usage="Usage: scripts/test.sh [--quick | --e2e] [--yes]

  --quick  leave out the end-to-end suite, which boots VMs
  --e2e    run only that suite
  --yes    install missing system packages without asking"
quick=false only_e2e=false agreed=false
for argument; do
	case $argument in
	--quick) quick=true ;;
	--e2e) only_e2e=true ;;
	--yes) agreed=true ;;
	--help | -h) echo "$usage" && exit ;;
	*) say "test.sh: unknown argument: $argument" "$usage" && exit 2 ;;
	esac
done
[[ -t 0 ]] || agreed=true
# Debian keeps PostgreSQL's server off the PATH.
$quick || has '/usr/lib/postgresql/*/bin/initdb' || NEEDS+=("initdb postgresql postgresql postgresql-server")

step() {
	local started=$SECONDS
	echo "== $1"
	"${@:2}" || die "$1 failed"
	echo "   $((SECONDS - started)) s"
}

# sources PATTERN...: the project's files that exist, committed or not, each ended by NUL.
sources() {
	local file
	git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -rd '' file; do
		[[ ! -f $file ]] || printf '%s\0' "$file"
	done
}

check_format() {
	local unformatted
	unformatted=$(sources '*.go' | xargs -0 "$(go env GOROOT)/bin/gofmt" -l) || return
	[[ -z $unformatted ]] || die "gofmt would change:" "$unformatted"
}

check_scripts() { sources '*.sh' .ci/run | xargs -0 shellcheck --external-sources; }

# tool PACKAGE@VERSION [ARG...] builds a Go program once, and runs it.
tool() {
	# A linter reads only the Go version that built it, or an older one.
	local toolchain tools release=${1##*/}
	toolchain=$(go env GOVERSION)
	toolchain=${toolchain%%[ -]*}
	tools=${XDG_CACHE_HOME:-$HOME/.cache}/agentbox-dev/$release-$toolchain
	[[ -x $tools/${release%@*} ]] || GOBIN=$tools GOTOOLCHAIN=$toolchain go install "$1" || return
	"$tools/${release%@*}" "${@:2}"
}

require_go .
install_packages "$agreed"
require_jail
fix=$(subordinate_ids_fix)
[[ -z $fix ]] || die "the tests need subordinate ids" "Run: $fix"

$only_e2e && exec scripts/e2e.sh
step gofmt check_format
step shellcheck check_scripts
step "go build" go build ./...
step "go vet" go vet ./...
step "go vet, end-to-end suite" go vet -tags e2e ./...
step golangci-lint tool "$linter" run --allow-serial-runners
step actionlint tool "$actionlint"
# On a crowded machine the offline suite comes near Go's own limit of ten minutes.
step "go test" go test -race -count=1 -timeout=30m ./...
$quick || step "the wrappers with the real agents" go test -tags e2e -count=1 ./cmd/agentbox-guest
$quick || step "end-to-end suite" scripts/e2e.sh
echo "All checks passed in $SECONDS s"
