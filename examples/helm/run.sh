#!/bin/sh
# portmend as Helm's post-renderer. Helm 3 takes the script; Helm 4 takes the plugin, here from a throwaway folder.
set -e
HELM_DATA_HOME=$(mktemp -d)
export HELM_DATA_HOME
trap 'rm -rf "$HELM_DATA_HOME"' EXIT
case $(helm version --short) in
  v3.*)
    helm template dns ./dns --post-renderer ../../fn-config/helm/portmend/post-render.sh
    ;;
  *)
    helm plugin install ../../fn-config/helm/portmend > /dev/null
    helm template dns ./dns --post-renderer portmend
    ;;
esac
