#!/bin/sh
# The function as a host calls it: a ResourceList in, and the same one out with its results.
set -e
portmend --quiet < resource-list.yaml
