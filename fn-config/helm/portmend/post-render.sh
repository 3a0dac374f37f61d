#!/bin/sh
# Runs the portmend that is on PATH. If the chart rendered nothing, portmend is skipped, because it rejects empty
# input as the sign of a broken pipe.
if IFS= read -r first_line; then
  { printf '%s\n' "$first_line"; cat; } | portmend "$@"
else
  # Helm 4 fails on empty output.
  echo "# This release has no manifests."
fi
