#!/bin/sh
# Originals written by hand: the Service's in a PortMend, and the Pod's in an annotation.
set -e
portmend --config ports.yaml manifests.yaml
