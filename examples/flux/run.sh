#!/bin/sh
# kustomize ignores the post-renderer's patch, which lacks the protocol that the chart states. It works on a copy of repo/.
set -e
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R repo/. "$copy"
cd "$copy"
portmend check --enable-helm --diff --quiet . 2>/dev/null || echo "check exited with $?"
