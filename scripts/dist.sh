#!/usr/bin/env bash
# Builds target/dist/flow-bench-VERSION-PLATFORM.tar.gz: the binary, its manual, completions and licences.
set -euo pipefail
cd "$(dirname "$0")/.."

target=${CARGO_TARGET_DIR:-target}
cargo build --locked --release --package flow-bench --bin flow-bench --example shell_files
platform=$(rustc -vV | sed -n 's/^host: //p')
name=$("$target/release/flow-bench" --version | tr ' ' -)-$platform
root=$target/dist/$name

rm -rf "$root"
mkdir -p "$root/bin" "$root/share"
cp "$target/release/flow-bench" "$root/bin"
"$target/release/examples/shell_files" "$root/share"
cp -R README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs schemas "$root"

# The licences of the crates that are linked in ask to be passed on.
cargo tree --locked --package flow-bench --edges normal,no-proc-macro --prefix none --format '{p} {l}' |
  grep -Ev '^flow-bench|\(\*\)$' | sort -u | while read -r crate version licence; do
  printf '\n===== %s %s: %s\n\n' "$crate" "$version" "$licence"
  find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${version#v}" -maxdepth 1 -type f \
    \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
done >"$root/LICENSES-OF-DEPENDENCIES.txt"

# Or the tar of macOS adds a `._NAME` beside each file.
COPYFILE_DISABLE=1 tar -czf "$root.tar.gz" -C "$target/dist" "$name"
echo "$root.tar.gz"
