#!/bin/sh
# numba reads its cache only from a folder that it can write to, and the root file system is read-only.
set -e
cp -r /opt/posewire/cache /tmp/
NUMBA_CPU_NAME=$(cat /opt/posewire/cpu)
export NUMBA_CPU_NAME NUMBA_CPU_FEATURES='' NUMBA_CACHE_DIR=/tmp/cache/numba XDG_CACHE_HOME=/tmp/cache HOME=/tmp
exec posewire "$@"
