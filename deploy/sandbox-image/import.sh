#!/bin/sh
# Makes a sandbox image from a static busybox, for an engine that can reach no registry.
#
#   sudo apt-get install busybox-static
#   deploy/sandbox-image/import.sh [NAME]
#
# NAME is sandclock-sandbox by default. BUSYBOX names another static busybox.
set -eu

name=${1:-sandclock-sandbox}
busybox=${BUSYBOX:-$(command -v busybox || true)}
if [ ! -x "$busybox" ]; then
	echo "import.sh: no busybox found: install busybox-static, or set BUSYBOX" >&2
	exit 2
fi
if ldd "$busybox" 2>/dev/null | grep -q '\.so'; then
	echo "import.sh: $busybox needs shared libraries: install busybox-static, or set BUSYBOX" >&2
	exit 2
fi

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
umask 022
chmod 755 "$root"
mkdir "$root/bin" "$root/etc" "$root/root" "$root/tmp"
chmod 1777 "$root/tmp"
cp "$busybox" "$root/bin/busybox"
for program in $("$busybox" --list); do
	[ "$program" = busybox ] || ln -s busybox "$root/bin/$program"
done
printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/:/bin/false >"$root/etc/passwd"
printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"

tar -C "$root" --owner=0 --group=0 --numeric-owner -cf - . | docker import --change 'CMD ["sh"]' - "$name" >/dev/null
echo "Imported $name. Try: sandclock run --provider docker --image $name"
