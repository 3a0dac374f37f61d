#!/bin/sh
# The record and restore pair, run as an executable.
set -e
kustomize build --enable-alpha-plugins --enable-exec prod
