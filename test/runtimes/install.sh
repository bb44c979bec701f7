#!/usr/bin/env bash
# Installs the runtimes, on Linux. AWS's runtime client is compiled, which needs cmake, make, g++, python3 and xz.
set -euo pipefail
cd "$(dirname "$0")"

npm ci --ignore-scripts --loglevel=error
# By now Node 24 is here, and the client is built against its headers.
npm_config_nodedir="$PWD/node_modules/node-linux-$(node -p process.arch)" npm rebuild aws-lambda-ric bun deno
