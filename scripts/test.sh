#!/usr/bin/env bash
# Runs every test, in each sandbox that this machine has. Under CI it must have both.
set -euo pipefail
cd "$(dirname "$0")/.."

sandboxes=()
[ "$(uname)" != Linux ] || sandboxes+=(bwrap)
left_out=
if docker info >/dev/null 2>&1; then
  sandboxes+=(docker)
elif [ -n "${CI:-}" ]; then
  echo "error: no Docker engine answers, and CI must cover Docker" >&2
  exit 1
else
  left_out="NOT COVERED: Docker, because no engine answers. Start one and run \`make test\` again to cover it."
  echo "$left_out"
fi
export FLOW_BENCH_TEST_SANDBOXES="${sandboxes[*]}"

# The tests mostly wait for other processes, so more of them run than there are cores.
cargo test --locked --workspace -- --test-threads "$(($(getconf _NPROCESSORS_ONLN) + 1))"
npm test --prefix tests/browser
[ -z "$left_out" ] || echo "$left_out"
