#!/bin/sh
# Counts the different lines of a file.
set -eu
printf '%d different words\n' "$(sort -u "$1" | wc -l)"
