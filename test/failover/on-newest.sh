#!/usr/bin/env bash
# Runs the tests in which the server's version matters, on the newest Redis and Valkey from conda-forge.
# From Redis 7.2 a WAIT covers only its own connection's writes, so an older server hides a WAIT that proves nothing.
set -euo pipefail
cd "$(dirname "$0")/../.."

FILES=(test/failover/{confirmation,failback,lag,sale}.test.ts test/tcp/field-expiry.test.ts)

if ! command -v micromamba >/dev/null; then
  echo "This needs micromamba on the PATH, to install Redis and Valkey from conda-forge" >&2
  exit 1
fi

servers=$(mktemp -d)
trap 'rm -rf "$servers"' EXIT

for package in redis-server valkey-server; do
  micromamba create --yes --quiet --prefix "$servers/$package" --override-channels --channel conda-forge "$package"
  # The tests start whatever is called redis-server.
  mkdir "$servers/$package-path"
  ln -s "$servers/$package/bin/$package" "$servers/$package-path/redis-server"
  "$servers/$package-path/redis-server" --version
  PATH="$servers/$package-path:$PATH" npx vitest run --mode all "$@" "${FILES[@]}"
done
