#!/bin/sh
# Installs the programs that the end-to-end tests and the benchmark run: conda packages into .tools, the rest from apt.
set -eu
cd "$(dirname "$0")/.."
tools=$PWD/.tools

# Creates the conda environment .tools/$1, or adds the missing packages if the environment exists.
conda() {
  prefix=$tools/$1
  shift
  if [ -d "$prefix/conda-meta" ]; then verb=install; else verb=create; fi
  micromamba "$verb" -y -q -p "$prefix" -c conda-forge "$@"
}

apt() {
  command -v "$1" >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends "$2"; }
}

# apt runs in the background, since the conda installs do not depend on it.
{
  apt git git
  apt script bsdutils
  apt ps procps
  apt lsof lsof
  apt ip iproute2
  apt unshare util-linux
  apt docker-registry docker-registry
  apt buildah buildah
  apt busybox busybox-static
  apt kpt google-cloud-cli-kpt
} &
apt_job=$!

conda kube kustomize=5.8.1 kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd 'kubernetes-helm>=4' go-yq flux
conda helm3 kubernetes-helm=3
conda argocd argocd-cli=3.4.3 redis-server=8.8 # the one binary is also the repo server and the controller
conda packaging pre-commit=4.7 actionlint shellcheck
conda kubectl1.30 kubernetes-client=1.30 # holds the oldest kustomize that works
conda node20.18 nodejs=20.18
conda node20.20 nodejs=20.20
conda node22 nodejs=22 # comes with npm 10
conda node24 'nodejs>=24.15,<25' # npm 12 needs at least 24.15
conda node26 nodejs=26 # as in the Dockerfile
[ -x "$tools/npm12/bin/npm" ] || PATH=$tools/node24/bin:$PATH npm install --global --prefix "$tools/npm12" npm@12

wait "$apt_job"
