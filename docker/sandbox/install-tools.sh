#!/usr/bin/env bash
# install-tools.sh FOLDER AGENT...: gathers Node, pnpm, the skills installer and the pinned agent CLIs in
# a folder that works wherever it is mounted. The image and bubblewrap both use it.
# flow-bench puts each AGENT's crates/agents/src/cli/AGENT/pin.sh before this script.
set -euo pipefail

root=$1
shift
arch=$(node -p process.arch)
case $arch in
  x64 | arm64) ;;
  *)
    echo "the agent CLIs are built for x64 and arm64, not for $arch" >&2
    exit 2
    ;;
esac
mkdir -p "$root/bin"
node=$(node -p process.execPath)
cp "$node" "$root/bin/node"
# A Node such as conda's keeps libraries in ../lib, and looks for them there.
ldd "$node" 2>/dev/null | while read -r library _ path _; do
  case $path in
    /lib* | /usr/lib* | [!/]* | '') ;;
    *) install -D "$path" "$root/lib/$library" ;;
  esac
done || true

packages=(npm@10.9.4 pnpm@10.34.9 skills@1.5.18)
links=(
  npm=node_modules/npm/bin/npm-cli.js npx=node_modules/npm/bin/npx-cli.js
  pnpm=node_modules/pnpm/bin/pnpm.cjs skills=node_modules/skills/bin/cli.mjs gh=gh.cjs
)
# A pin may also name functions to run once its packages are there.
afterwards=()
for agent in "$@"; do
  "pin_$agent"
done

echo '{}' >"$root/package.json"
npm install --prefix "$root" --cache "$root/.cache" --ignore-scripts --no-audit --no-fund --no-package-lock \
  --loglevel error "${packages[@]}"
for step in "${afterwards[@]}"; do
  "$step"
done
rm -rf "$root/.cache"
for link in "${links[@]}"; do
  ln -s "../${link#*=}" "$root/bin/${link%%=*}"
done
chmod -R a+rX "$root"
