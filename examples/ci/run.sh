#!/bin/sh
# What workflow.yaml runs, then the same check at the end of a pipe.
set -e
portmend check --strict --enable-helm --format github manifests || echo "check exited with $?"
portmend < manifests/web.yaml | portmend check
