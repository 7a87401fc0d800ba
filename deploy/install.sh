#!/bin/sh
# The image's install step: install.sh PREFIX SOURCE, where SOURCE may end in extras, as in ".[torch]".
set -eu
"${PYTHON:-python3}" -m venv "$1/venv"
"$1/venv/bin/pip" install --quiet --no-cache-dir "$2"
# The demo compiles every kernel and builds the starter models' tables.
GM_WORKER_CACHE=$1/cache "$1/venv/bin/gm-worker" demo >/dev/null
chmod -R a+rX "$1"
