#!/bin/sh
# The transformer, run from the image. Build that first: docker build -t portmend:latest ../..
set -e
kustomize build --enable-alpha-plugins --mount "type=bind,src=$PWD,dst=/repo" prod
