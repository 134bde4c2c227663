#!/bin/sh
# Builds the fleet's image from this checkout, on Linux, with no registry.
#
#   sudo apt-get install busybox-static ca-certificates
#   deploy/build.sh [NAME]
#
# NAME is sandclock by default. BUSYBOX names another static busybox, and
# SSL_CERT_FILE another bundle of certificate authorities.
set -eu

name=${1:-sandclock}
busybox=${BUSYBOX:-$(command -v busybox || true)}
authorities=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
if [ ! -x "$busybox" ] || ldd "$busybox" 2>/dev/null | grep -q '\.so'; then
	echo "build.sh: no static busybox found: install busybox-static, or set BUSYBOX" >&2
	exit 2
fi
if [ ! -f "$authorities" ]; then
	echo "build.sh: $authorities is missing: install ca-certificates, or set SSL_CERT_FILE" >&2
	exit 2
fi

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT
cp "$busybox" "$context/busybox"
cp "$authorities" "$context/ca-certificates.crt"
cd "$(dirname "$0")/.."
cp -R deploy/Dockerfile deploy/nats "$context"
CGO_ENABLED=0 go build -ldflags='-s -w' -o "$context/bin/" ./cmd/... github.com/nats-io/nats-server/v2
# The image's user owns none of this, whatever the builder's umask.
chmod -R a+rX "$context"/*

docker build --quiet --tag "$name" "$context" >/dev/null
echo "Built the image $name."
