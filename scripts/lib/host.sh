# shellcheck shell=bash
# What install.sh and the other scripts need of the host, and how they get it.
# agentbox checks the same things when it runs; see internal/prereq.

# A program or file, then its package under apt, pacman and dnf.
NEEDS=(
	"git git git git"
	"qemu-system-x86_64 qemu-system-x86 qemu-system-x86 qemu-system-x86-core"
	"qemu-img qemu-utils qemu-img qemu-img"
	"bwrap bubblewrap bubblewrap bubblewrap"
	"debootstrap debootstrap debootstrap debootstrap"
	"wget wget wget wget"
	"/usr/share/keyrings/debian-archive-keyring.* debian-archive-keyring debian-archive-keyring debian-keyring"
	"mke2fs e2fsprogs e2fsprogs e2fsprogs"
	"npm npm npm npm"
	"unshare util-linux util-linux util-linux"
	"newuidmap uidmap shadow shadow-utils"
)

say() { printf '%s\n' "$@" >&2; }

die() {
	say "${0##*/}: $1" "${@:2}"
	exit 1
}

has() {
	case $1 in
	/*) compgen -G "$1" ;;
	*) PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin type -P "$1" ;;
	esac >/dev/null
}

# setting_is NAME VALUE: whether a file under /proc/sys holds the value.
setting_is() { [[ -r /proc/sys/$1 && $(<"/proc/sys/$1") == "$2" ]]; }

package_manager() {
	local system
	[[ -r /etc/os-release ]] || return 0
	# shellcheck source=/dev/null
	for system in $(. /etc/os-release && echo "${ID:-} ${ID_LIKE:-}"); do
		case $system in
		debian | ubuntu) echo apt-get && return ;;
		arch) echo pacman && return ;;
		fedora | rhel) echo dnf && return ;;
		esac
	done
}

# missing_packages MANAGER: prints them on one line.
missing_packages() {
	local row need apt pacman dnf missing=()
	for row in "${NEEDS[@]}"; do
		read -r need apt pacman dnf <<<"$row"
		has "$need" && continue
		case $1 in
		pacman) missing+=("$pacman") ;;
		dnf) missing+=("$dnf") ;;
		*) missing+=("$apt") ;;
		esac
	done
	echo "${missing[*]}"
}

# install_packages AGREED: installs what is missing, after asking unless AGREED is true.
install_packages() {
	local agreed=$1 manager missing answer sudo=() install
	manager=$(package_manager)
	read -ra missing <<<"$(missing_packages "$manager")"
	((${#missing[@]})) || return 0
	say "Missing system packages: ${missing[*]}"
	case $manager in
	apt-get) install=(apt-get install --yes --no-install-recommends "${missing[@]}") ;;
	pacman) install=(pacman -S --needed --noconfirm "${missing[@]}") ;;
	dnf) install=(dnf install --assumeyes "${missing[@]}") ;;
	*) die "this system has none of apt, pacman and dnf" "Install those packages (the names are Debian's), then run this again." ;;
	esac
	if ((EUID != 0)); then
		has sudo || die "sudo is not installed" "Run this as root, then try again: ${install[*]}"
		sudo=(sudo)
	fi
	local command=("${sudo[@]}" "${install[@]}")
	if ! $agreed; then
		[[ -t 0 ]] || die "there is no terminal to ask at" "Add --yes, or run: ${command[*]}"
		read -rp "Run ${command[*]}? [y/N] " answer || true
		[[ $answer =~ ^[Yy]([Ee][Ss])?$ ]] || die "nothing was installed" "Install those packages, then run this again."
	fi
	if ((EUID != 0)) && [[ ! -t 0 ]]; then
		sudo+=(--non-interactive)
	fi
	if [[ $manager == apt-get ]]; then
		# One unreachable source fails the update, though the install may not need it.
		"${sudo[@]}" apt-get update >&2 || true
		install=(env DEBIAN_FRONTEND=noninteractive "${install[@]}")
	fi
	"${sudo[@]}" "${install[@]}" >&2 || die "the packages could not be installed" "Mend what $manager reports above, then run: ${command[*]}"
	read -ra missing <<<"$(missing_packages "$manager")"
	((${#missing[@]} == 0)) || die "still missing after the install: ${missing[*]}" "Check that PATH holds /usr/bin."
}

# require_go SOURCE: the go command must be able to build the module in that folder.
require_go() {
	local key value wanted have
	while read -r key value; do
		[[ $key != go ]] || wanted=${value%.*}
	done <"$1/go.mod"
	local fix="Install Go $wanted or later, from your distribution or https://go.dev/doc/install, and put it on PATH."
	type -P go >/dev/null || die "Go is not installed" "$fix"
	have=$(cd / && go version) || die "go does not run" "$fix"
	[[ $have =~ go1\.([0-9]+) ]] || die "cannot tell the version from: $have" "$fix"
	local minor=${BASH_REMATCH[1]}
	((minor < ${wanted#1.})) || return 0
	# Since 1.21, Go fetches the toolchain that go.mod names, unless it is told not to.
	((minor >= 21)) || die "Go 1.$minor is too old" "$fix"
	[[ $(cd / && go env GOTOOLCHAIN) == *auto ]] ||
		die "Go 1.$minor is too old" "$fix" "Or let it fetch a newer one: GOTOOLCHAIN=auto $0"
}

# build_programs SOURCE DESTINATION [FLAG...]: both are static, since one runs in every guest.
build_programs() {
	CGO_ENABLED=0 go -C "$1" build -trimpath "${@:3}" -o "$2/" ./cmd/agentbox ./cmd/agentbox-guest
}

# require_jail starts QEMU in the jail that every sandbox runs in.
require_jail() {
	local dir output libraries=()
	for dir in /lib /lib64; do
		if [[ -L $dir ]]; then
			libraries+=(--symlink "$(readlink "$dir")" "$dir")
		else
			libraries+=(--ro-bind-try "$dir" "$dir")
		fi
	done
	output=$(bwrap --unshare-all --die-with-parent --new-session --clearenv --cap-drop ALL \
		--ro-bind /usr /usr "${libraries[@]}" "$(type -P qemu-system-x86_64)" --version 2>&1) && return
	die "QEMU does not start in its jail: $output" "$(jail_fix "$output")"
}

jail_fix() {
	if [[ $1 != *RTM_NEWADDR* && $1 != *"setting up uid map"* && $1 != *"new namespace"* ]]; then
		echo "The jail holds only /usr: use your distribution's QEMU and bubblewrap 0.5 or later."
	elif [[ $1 == *RTM_NEWADDR* ]] || setting_is kernel/apparmor_restrict_unprivileged_userns 1; then
		echo "AppArmor keeps bubblewrap from making user namespaces. Load its profile:"
		echo "  sudo apt-get install apparmor-profiles"
		echo "  sudo install -m 644 /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
		echo "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
	elif setting_is user/max_user_namespaces 0; then
		echo "User namespaces are switched off. Run: sudo sysctl user.max_user_namespaces=15000"
	elif setting_is kernel/unprivileged_userns_clone 0; then
		echo "User namespaces are switched off. Run: sudo sysctl kernel.unprivileged_userns_clone=1"
	else
		echo "Run agentbox where user namespaces are allowed; most containers forbid them."
	fi
}

# subordinate_ids_fix prints the command that gives this user enough ids, if any is needed.
subordinate_ids_fix() {
	((EUID != 0)) || return 0
	local name file owner first count owned enough=true free=100000
	name=$(id -un)
	for file in /etc/subuid /etc/subgid; do
		owned=false
		if [[ -r $file ]]; then
			while IFS=: read -r owner first count || [[ $owner ]]; do
				[[ $first:$count =~ ^[0-9]+:[0-9]+$ ]] || continue
				[[ $owner == "$name" || $owner == "$EUID" ]] && ((count >= 65536)) && owned=true
				free=$((first + count > free ? first + count : free))
			done <"$file"
		fi
		$owned || enough=false
	done
	$enough || echo "sudo usermod --add-subuids $free-$((free + 65535)) --add-subgids $free-$((free + 65535)) $name"
}

warn_without_kvm() {
	local emulated="so sandboxes will be emulated: slower, on one CPU, and a weaker boundary."
	if ! grep -qswE 'vmx|svm' /proc/cpuinfo; then
		say "The CPU offers neither vmx nor svm, $emulated" "  Switch on virtualisation in the firmware, or nested virtualisation if this is a VM."
	elif [[ ! -e /dev/kvm ]]; then
		say "There is no /dev/kvm, $emulated" "  Run: sudo modprobe kvm_intel (kvm_amd on an AMD CPU)"
	elif [[ ! -r /dev/kvm || ! -w /dev/kvm ]]; then
		say "You may not open /dev/kvm, $emulated" "  Run: sudo usermod -aG kvm $(id -un), then log in again"
	fi
}
