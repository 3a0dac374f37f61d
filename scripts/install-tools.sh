#!/bin/sh
# Installs what the end-to-end tests and the benchmark run: from conda-forge into .tools, and from apt where missing.
set -eu
cd "$(dirname "$0")/.."

conda() {
  name=$1
  shift
  [ -d ".tools/$name/bin" ] || micromamba create -y -q -p "$PWD/.tools/$name" -c conda-forge "$@"
}

apt() {
  command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -y -qq "$2"; }
}

conda kube kustomize=5.8.1 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd 'kubernetes-helm>=4' go-yq
conda node22 nodejs=22
conda node24 nodejs=24
apt git git
apt script bsdutils
apt buildah buildah
apt kpt google-cloud-cli-kpt
