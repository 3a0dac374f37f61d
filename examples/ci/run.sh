#!/bin/sh
# What workflow.yaml runs, then the same check at the end of a pipe.
# An annotation's path starts at the root of the git repository, so this works on a copy outside any repository.
set -e
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R manifests "$copy"
cd "$copy"
portmend check --strict --enable-helm --format github manifests || echo "check exited with $?"
portmend < manifests/web.yaml | portmend check
