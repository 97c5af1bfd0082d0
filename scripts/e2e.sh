#!/usr/bin/env bash
# Runs the end-to-end suite: real VMs, real Git and the real agents.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."

usage="Usage: scripts/e2e.sh [--backend qemu|sbx] [--keep] [--template FILE] [--run PATTERN]

  --backend NAME   the backend to test (default: qemu)
  --keep           leave .e2e-workspace/ and the last sandbox behind
  --template FILE  load this exported template instead of building one
  --run PATTERN    only the tests that match

It uses its own registry under .e2e-workspace/ and one sandbox, agentbox-e2e-agent."
tags=e2e pattern=. options=()
while (($#)); do
	case $1:${2-} in
	--backend:qemu) shift ;;
	--backend:sbx) tags=e2e,sbx && shift ;;
	--template:?*) options+=(-template "$(cd "$OLDPWD" && realpath "$2")") && shift ;;
	--run:?*) pattern=$2 && shift ;;
	--keep:*) options+=(-keep) ;;
	--help:* | -h:*) echo "$usage" && exit ;;
	*) printf '%s\n' "e2e.sh: cannot use the argument $1" "$usage" >&2 && exit 2 ;;
	esac
	shift
done
go test -tags "$tags" -count=1 -timeout=20m -v -run "$pattern" ./test/clients
exec go test -tags "$tags" -count=1 -timeout=75m -v -run "$pattern" ./test/e2e -args "${options[@]}"
