#!/bin/sh
# Runs the portmend that is on PATH, unless the chart rendered nothing: portmend takes empty input for a broken pipe.
if IFS= read -r first_line; then
  { printf '%s\n' "$first_line"; cat; } | portmend "$@"
else
  # Helm 4 fails on empty output.
  echo "# This release has no manifests."
fi
