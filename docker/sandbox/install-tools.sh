#!/usr/bin/env bash
# install-tools.sh FOLDER AGENT...: gathers Node, pnpm, the skills installer and the pinned agent CLIs in
# a folder that works wherever it is mounted. The image and bubblewrap both use it.
set -euo pipefail

root=$1
shift
arch=$(node -p process.arch)
mkdir -p "$root/bin"
cp "$(node -p process.execPath)" "$root/bin/node"

packages=(npm@10.9.4 pnpm@10.34.9 skills@1.5.18)
links=(
  npm=node_modules/npm/bin/npm-cli.js npx=node_modules/npm/bin/npx-cli.js
  pnpm=node_modules/pnpm/bin/pnpm.cjs skills=node_modules/skills/bin/cli.mjs gh=gh.cjs
)
for agent in "$@"; do
  case $agent in
    claude)
      packages+=("@anthropic-ai/claude-code-linux-$arch@2.1.358")
      links+=("claude=node_modules/@anthropic-ai/claude-code-linux-$arch/claude")
      ;;
    *)
      echo "unknown agent: $agent" >&2
      exit 2
      ;;
  esac
done

echo '{}' >"$root/package.json"
npm install --prefix "$root" --cache "$root/.cache" --ignore-scripts --no-audit --no-fund --no-package-lock \
  --loglevel error "${packages[@]}"
rm -rf "$root/.cache"
for link in "${links[@]}"; do
  ln -s "../${link#*=}" "$root/bin/${link%%=*}"
done
chmod -R a+rX "$root"
