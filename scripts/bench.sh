#!/usr/bin/env bash
# Measures all that docs/performance.md reports. Run it on an idle Linux machine.
set -euo pipefail
cd "$(dirname "$0")/.."

FLOW_BENCH_TEST_SANDBOXES=$(scripts/sandboxes.sh)
export FLOW_BENCH_TEST_SANDBOXES
cargo bench --locked --workspace --quiet --bench '*'
