#!/bin/sh
# Upstream's v2 moves both twins to target port 1053. kpt alone would leave dns-tcp on 53.
set -e
example=$PWD
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT
export KPT_CACHE_DIR="$PWD/cache"

git init -q upstream
for version in v1 v2; do
  cp "$example/$version/service.yaml" upstream
  git -C upstream add .
  git -C upstream -c user.name=example -c user.email=example@example.com commit -qm "$version"
  git -C upstream tag "$version"
done

kpt pkg get "file://$PWD/upstream.git@v1" dns
cat >>dns/service.yaml <<'LOCAL'
  - name: metrics # added here
    port: 9153
LOCAL

portmend update dns@v2
cat dns/service.yaml
