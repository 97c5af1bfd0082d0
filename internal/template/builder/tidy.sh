#!/bin/sh
# Drops what would be the same in every sandbox made from this builder.
set -eu
rm -f /etc/machine-id /var/lib/dbus/machine-id /var/cache/apt/archives/*.deb \
	/root/.bash_history /home/*/.bash_history
sync
# Deleted files stay in a disk's free blocks until those are trimmed. Where the
# root is an overlay, only its files are saved.
if [ "$(stat --file-system --format=%t /)" = ef53 ]; then
	fstrim /
fi
