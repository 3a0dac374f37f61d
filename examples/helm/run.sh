#!/bin/sh
# Helm 4 with the post-renderer plugin, installed into a throwaway folder.
set -e
HELM_DATA_HOME=$(mktemp -d)
export HELM_DATA_HOME
trap 'rm -rf "$HELM_DATA_HOME"' EXIT
helm plugin install ../../fn-config/helm/portmend > /dev/null
helm template dns ./dns --post-renderer portmend
