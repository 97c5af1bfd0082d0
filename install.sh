#!/usr/bin/env bash
# Installs agentbox for one user, from the source or the release archive that holds this file.
set -euo pipefail

source_dir=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
# shellcheck source=scripts/lib/host.sh
. "$source_dir/scripts/lib/host.sh"

usage() {
	cat <<'END'
Usage: ./install.sh [--prefix DIR] [--yes] [--build-template] [--create PATH]
                    [--builder-network RULES]
       ./install.sh [--prefix DIR] --uninstall

Installs missing system packages, then agentbox. In a source tree it builds it first.

  --prefix DIR      install into DIR/bin and DIR/share (default: ~/.local)
  --yes             install missing system packages without asking
  --build-template  then build the template that sandboxes start from
  --create PATH     then create a sandbox for the Git project at PATH
  --builder-network RULES
                    what the template's builder may reach, separated by commas
  --uninstall       delete the programs; sandboxes, templates and settings stay
  --help            show this text
END
}

wrong_usage() {
	say "install.sh: $1" "See ./install.sh --help"
	exit 2
}

prefix=$HOME/.local agreed=false build_template=false uninstall=false project='' builder_network=''
while (($#)); do
	case $1 in
	--prefix=* | --create=* | --builder-network=*)
		set -- "${1%%=*}" "${1#*=}" "${@:2}"
		continue
		;;
	--prefix | --create)
		[[ ${2:-} && $2 != -* ]] || wrong_usage "$1 needs a folder"
		# The shell leaves the tilde of --prefix=~/x alone.
		folder=$(realpath --canonicalize-missing "${2/#\~\//$HOME/}")
		if [[ $1 == --prefix ]]; then prefix=$folder; else project=$folder; fi
		shift
		;;
	--builder-network)
		[[ ${2:-} && $2 != -* ]] || wrong_usage "$1 needs a list of hosts"
		builder_network=$2
		shift
		;;
	--yes | -y) agreed=true ;;
	--build-template) build_template=true ;;
	--uninstall) uninstall=true ;;
	--help | -h) usage && exit ;;
	*) wrong_usage "unknown argument: $1" ;;
	esac
	shift
done
[[ -z $project || -d $project ]] || wrong_usage "--create: $project is not a folder"
if [[ $builder_network ]]; then
	$build_template || [[ $project ]] || wrong_usage "--builder-network needs --build-template or --create"
	export AGENTBOX_BUILDER_NETWORK=$builder_network
fi
bin=${prefix%/}/bin share=${prefix%/}/share

remove_manual() {
	rm -f "$share"/man/man1/agentbox{,-*}.1 "$share/bash-completion/completions/agentbox" \
		"$share/zsh/site-functions/_agentbox" "$share/fish/vendor_completions.d/agentbox.fish"
}

if $uninstall; then
	if $build_template || [[ $project ]]; then wrong_usage "--uninstall goes only with --prefix"; fi
	[[ -e $bin/agentbox ]] || die "there is no agentbox in $bin" "Name its place with --prefix DIR."
	# Nothing else could stop these. Docker Sandboxes has a program of its own.
	up='"state": "(starting|running|unresponsive)",[[:space:]]+"backend": "qemu"'
	[[ ! $("$bin/agentbox" status --all --json) =~ $up ]] ||
		die "a sandbox is running, and nothing was deleted" "Find it with agentbox status --all, and run agentbox stop in its project."
	remove_manual
	rm -f "$bin/agentbox" "$bin/agentbox-guest"
	say "Uninstalled agentbox from $prefix. Sandboxes, templates and settings stay."
	exit
fi

[[ $(uname -sm) == "Linux x86_64" ]] || die "agentbox runs on x86-64 Linux, and this is $(uname -sm)"
[[ -e $source_dir/go.mod ]] && from_source=true || from_source=false
if $from_source; then require_go "$source_dir"; fi
install_packages "$agreed"
require_jail
fix=$(subordinate_ids_fix)
if [[ $fix ]]; then
	problem="a template cannot be built without subordinate ids"
	if $build_template || [[ $project ]]; then die "$problem" "Run: $fix"; fi
	say "Note: $problem." "  Run: $fix"
fi
warn_without_kvm

# Built beside their destination, so that each arrives in one rename, even while it runs.
staging=$(mkdir -p "$bin" && mktemp -d "$bin/.agentbox.XXXXXX") ||
	die "cannot write to $bin" "Choose another place with --prefix DIR."
trap 'rm -rf "$staging"' EXIT
if $from_source; then
	say "Building agentbox"
	build_programs "$source_dir" "$staging" || die "the build failed, and nothing was replaced"
else
	cp "$source_dir"/bin/agentbox{,-guest} "$staging/" || die "the archive is incomplete, and nothing was replaced" "Unpack all of it again."
fi
chmod 755 "$staging"/*
mv -f "$staging/agentbox-guest" "$staging/agentbox" "$bin/"
say "Installed agentbox and agentbox-guest in $bin"
{ remove_manual && "$bin/agentbox" write-share "$share"; } || say "Note: the man pages and completions are not installed."

# As the XDG rules say, a relative XDG_CONFIG_HOME does not count.
[[ ${XDG_CONFIG_HOME:-} == /* ]] && config_home=$XDG_CONFIG_HOME || config_home=$HOME/.config
config=$config_home/agentbox/config
if [[ -e $config || -L $config ]]; then
	say "Kept your $config"
else
	install -D -m 600 "$source_dir/config/agentbox.conf.example" "$config"
	say "Wrote $config"
fi

if [[ :$PATH: != *:"$bin":* && :$PATH: != *:"$bin"/:* ]]; then
	say "$bin is not on your PATH. Add this to your shell's profile:" "  export PATH=$(printf %q "$bin"):\$PATH"
fi

if $build_template; then "$bin/agentbox" template build; fi
if [[ $project ]]; then
	"$bin/agentbox" create "$project"
else
	say "Next, in a Git project: agentbox create"
fi
