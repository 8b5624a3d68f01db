#!/usr/bin/env bash
# Runs the tests that need no sandbox: every unit test, the integration tests of the library crates, and the commands
# that only read and write files.
set -euo pipefail
cd "$(dirname "$0")/.."

# The whole workspace is named, so that the build is the one that `make test` uses.
targets=(--workspace --lib --bins)
for test in crates/*/tests/*.rs crates/*/tests/*/main.rs; do
  name=${test%/main.rs}
  targets+=(--test "$(basename "$name" .rs)")
done
cargo test --locked --no-fail-fast "${targets[@]}"
cargo test --locked --workspace --test cli -- import:: reports::
