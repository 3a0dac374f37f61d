#!/bin/sh
# Finds what kustomize loses in an overlay with no portmend config, then builds it whole.
set -e
portmend check --quiet prod || echo "check exited with $?"
portmend build --quiet prod
