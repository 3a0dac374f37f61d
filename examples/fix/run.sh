#!/bin/sh
# A protocol in the base saves the twin, and stage's patch must then state it too. It works on a copy of repo/.
set -e
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R repo/. "$copy"
cd "$copy"
portmend check --diff --quiet . 2>/dev/null || echo "check exited with $?"
portmend check --fix . 2>&1
kustomize build stage
