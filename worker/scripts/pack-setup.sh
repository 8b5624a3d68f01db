#!/usr/bin/env bash
# pack-setup.sh COMMAND: runs a pack's `setup` in its folder, and archives the home folder as /harness/programs.
# /harness/packages then has a line for each package and program in that.
set -euo pipefail
shopt -s nullglob

# Outside a virtual environment pip then installs into ~/.local, as it cannot write to the system.
export npm_config_prefix=~/.local PIP_BREAK_SYSTEM_PACKAGES=1 UV_NATIVE_TLS=1
mkdir -p ~/.local/{bin,lib}
bash -c "$1" >&2 </dev/null
cd ~
rm -rf .npm/_logs .cache/pip
# Only npx needs its downloads again.
[ -d .npm/_npx ] || rm -rf .npm/_cacache

{
  # shellcheck disable=SC2016
  find . -regextype posix-extended -regex '.*/node_modules/(@[^/]+/)?[^/]+/package.json' -print0 |
    /opt/flow-bench/bin/node --eval '
      for (const file of fs.readFileSync(0, "utf8").split("\0").filter(Boolean)) {
        try {
          const { name, version } = JSON.parse(fs.readFileSync(file, "utf8"));
          if (name && version) console.log(`${name}@${version}`);
        } catch {}
      }'
  find . -name '*.dist-info' -prune -printf '%f\n' | sed -E 's/-([^-]+)\.dist-info$/==\1/'
  for program in {.local,.bun,.cargo,go}/bin/*; do
    [ -L "$program" ] || [ ! -f "$program" ] || echo "${program##*/} $(sha256sum <"$program" | head -c 12)"
  done
} | sort -u >/harness/packages

tar -c --sort=name . | gzip -1 >/harness/programs
