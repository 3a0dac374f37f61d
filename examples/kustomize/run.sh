#!/bin/sh
# One line under `transformers`, run as an executable.
set -e
kustomize build --enable-alpha-plugins --enable-exec prod
