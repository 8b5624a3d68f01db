#!/usr/bin/env bash
# Runs every test, in each sandbox that this machine has.
set -euo pipefail
cd "$(dirname "$0")/.."

FLOW_BENCH_TEST_SANDBOXES=$(scripts/sandboxes.sh)
export FLOW_BENCH_TEST_SANDBOXES

# The tests mostly wait for other processes, so more of them run than there are cores.
cargo test --locked --workspace --no-fail-fast -- --test-threads "$(($(getconf _NPROCESSORS_ONLN) + 2))"
npm test --prefix tests/browser
# Again, where it is seen.
scripts/sandboxes.sh >/dev/null
