#!/bin/sh
# The same pair, run from the image. Build it first: docker build -t portmend:latest ../..
set -e
kustomize build --enable-alpha-plugins prod
