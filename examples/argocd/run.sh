#!/bin/sh
# One value adds a twin, which Argo CD's default sync cannot roll out. It works on a copy of repo/.
set -e
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -R repo/. "$copy"
sed 's/http3: false/http3: true/' repo/apps/edge.yaml >"$copy/next"
cd "$copy"
git init --quiet
git add apps charts
git -c user.name=example -c user.email=example@example.com commit --quiet --message deployed
mv next apps/edge.yaml
portmend check --enable-helm --since HEAD . || echo "check exited with $?"
