#!/bin/sh
# A pipeline that restores, then checks. Without -o, kpt writes the result over the files.
set -e
kpt fn render --allow-exec dns -o unwrap
