#!/usr/bin/env bash
# Formats, lints and type-checks all code, in every language.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo fmt --all --check
cargo clippy --locked --workspace --all-targets -- -D warnings
npm run --silent lint
npm run --silent lint --prefix tests/browser
find .ci bench coordinator crates/agents docker scripts worker -type f \( -name '*.sh' -o -path .ci/run \) -print0 | xargs -0 shellcheck
