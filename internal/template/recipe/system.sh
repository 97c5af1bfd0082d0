#!/bin/sh
# Usage: system.sh SUITE
# Turns a minimal Debian into the template's system. It runs inside that system.
set -eu
suite=$1
export DEBIAN_FRONTEND=noninteractive LC_ALL=C.UTF-8 APT_CONFIG=/run/build/apt.conf

# shellcheck disable=SC2016 # apt expands it
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | head -n 1)
mirror=${mirror%/}
rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
cat >/etc/apt/sources.list.d/debian.sources <<END
Types: deb
URIs: $mirror
Suites: $suite $suite-updates
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg

Types: deb
URIs: $mirror-security
Suites: $suite-security
Components: main
Signed-By: /usr/share/keyrings/debian-archive-keyring.gpg
END

cat >/etc/dpkg/dpkg.cfg.d/agentbox <<'END'
path-exclude=/usr/share/doc/*
path-include=/usr/share/doc/*/copyright
path-exclude=/usr/share/info/*
path-exclude=/usr/share/locale/*/LC_MESSAGES/*
path-exclude=/usr/share/man/man*/*
END
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod 755 /usr/sbin/policy-rc.d

# The kernel's package insists on an initramfs generator, but agentbox brings
# its own initramfs. An empty package stands in.
mkdir -p /run/stub/DEBIAN
cat >/run/stub/DEBIAN/control <<'END'
Package: agentbox-no-initramfs
Version: 1
Architecture: all
Maintainer: agentbox
Provides: linux-initramfs-tool
Description: stands in for an initramfs generator
END
dpkg-deb --build /run/stub /run/stub.deb
eatmydata dpkg --install /run/stub.deb

apt-get update --error-on=any
eatmydata apt-get dist-upgrade --yes --no-install-recommends
eatmydata apt-get install --yes --no-install-recommends \
	linux-image-cloud-amd64 kmod e2fsprogs iproute2 procps sudo tzdata \
	ca-certificates curl git git-lfs openssh-client postgresql-client \
	bash-completion jq less nano ncurses-term ripgrep tmux unzip vim-tiny xz-utils \
	g++ gcc libc6-dev make nodejs npm python3 python3-pip python3-venv \
	docker.io docker-cli docker-buildx docker-compose iptables dtach openssh-server
# The host supplies the running kernel, so an upgrade in a sandbox would gain nothing.
apt-mark hold linux-image-cloud-amd64
apt-get purge --yes eatmydata libeatmydata1
apt-get autoclean

echo LANG=C.UTF-8 >/etc/default/locale
groupadd --gid 1000 agent
useradd --uid 1000 --gid 1000 --groups docker --create-home --shell /bin/bash agent
cat >/etc/sudoers.d/agent <<'END'
Defaults !fqdn
Defaults env_keep += "http_proxy https_proxy no_proxy HTTP_PROXY HTTPS_PROXY NO_PROXY NODE_USE_ENV_PROXY"
agent ALL=(ALL:ALL) NOPASSWD: ALL
END
chmod 440 /etc/sudoers.d/agent
visudo --check

# Leave nothing that tells of the host or of this build.
rm -f /usr/sbin/policy-rc.d /etc/machine-id /var/lib/dbus/machine-id /var/cache/apt/*.bin \
	/var/cache/debconf/*-old /var/cache/ldconfig/aux-cache /var/lib/dpkg/*-old /initrd.img* /vmlinuz* /etc/ssh/ssh_host_*
: >/etc/hostname
find /var/log /var/lib/apt/lists /tmp /var/tmp -type f -delete
