#!/bin/sh
# Restores patched manifests from the ones before the patches.
set -e
portmend --originals base.yaml < patched.yaml
