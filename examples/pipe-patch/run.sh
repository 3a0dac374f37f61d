#!/bin/sh
# The patch deletes 53/UDP, and kubectl takes 53/TCP with it. --patch tells portmend what was intended.
set -e
portmend record base.yaml |
  kubectl patch --local -f - --patch-file patch.yaml -o yaml |
  portmend --strict --patch patch.yaml
