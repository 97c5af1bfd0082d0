#!/bin/sh
# Usage: enter.sh ROOT SETTINGS DEBS COMMAND...
# Runs a command in the new system. The mounts end with this script's namespace.
set -eu
root=$1 settings=$2 debs=$3
shift 3

# What debootstrap put in /dev depends on who ran it; the guest mounts its own.
find "$root/dev" "$root/var/cache/apt/archives" -mindepth 1 -delete

mount -t proc proc "$root/proc"
mount -t tmpfs -o mode=755 tmpfs "$root/dev"
mount -t tmpfs -o mode=755 tmpfs "$root/run"
for device in null zero full random urandom; do
	touch "$root/dev/$device"
	mount --bind "/dev/$device" "$root/dev/$device"
done
ln -s /proc/self/fd "$root/dev/fd"
mkdir "$root/run/build"
mount --bind "$settings" "$root/run/build"
mount --bind "$debs" "$root/var/cache/apt/archives"

# The host's name resolution is lent for the build, over empty files.
for file in hosts resolv.conf; do
	rm -f "$root/etc/$file"
	touch "$root/etc/$file"
	if [ -e "/etc/$file" ]; then
		cat "/etc/$file" >"$root/run/$file"
		mount --bind "$root/run/$file" "$root/etc/$file"
	fi
done

chroot "$root" /usr/bin/env PATH=/usr/sbin:/usr/bin "$@"
