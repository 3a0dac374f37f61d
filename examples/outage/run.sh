#!/bin/sh
# Both manifests are right, but client-side apply of the second would take https down with quic.
portmend check --against deployed.yaml next.yaml
test $? = 1
