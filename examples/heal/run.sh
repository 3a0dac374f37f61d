#!/bin/sh
# Prints the patch that would repair a live Service. It contacts no cluster.
set -e
portmend heal live.yaml
