#!/usr/bin/env bash
# fuzz.sh [SECONDS]: runs libFuzzer on the parsers. The corpus and any fault are kept in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

platform=$(rustc -vV | sed -n 's/^host: //p')
coverage=(-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-{level=4,inline-8bit-counters,pc-table,trace-compares})
# Naming the platform keeps the flags from build scripts.
RUSTFLAGS="${coverage[*]} -Copt-level=2 -Cdebug-assertions -Ccodegen-units=1" \
  cargo build --locked --package flow-bench-fuzz --features libfuzzer --target "$platform" --target-dir target/fuzz

# Real files make the best seeds.
mkdir -p target/fuzz/corpus
"target/fuzz/$platform/debug/fuzz" -max_total_time="${1:-600}" -max_len=16384 -timeout=5 -artifact_prefix=target/fuzz/ \
  target/fuzz/corpus crates/fuzz/seeds coordinator/tests/format-1
