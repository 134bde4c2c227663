#!/bin/sh
# Writes new random passwords for the NATS users to a file that only you can read.
#
#   deploy/passwords.sh FILE
set -eu

if [ $# -ne 1 ]; then
	echo "usage: passwords.sh FILE" >&2
	exit 2
fi
if [ -e "$1" ]; then
	echo "passwords.sh: $1 exists, and a fleet may depend on it: remove it first to change the passwords" >&2
	exit 2
fi

umask 077
for user in COORDINATOR JOBHOST COLLECTOR OBSERVER ROUTE; do
	# NATS would read a value that starts with a digit as a number.
	echo "NATS_${user}_PASSWORD=p$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')"
done >"$1"
echo "Wrote $1."
