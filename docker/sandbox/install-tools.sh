#!/usr/bin/env bash
# install-tools.sh FOLDER AGENT...: gathers Node, pnpm, the skills installer and the pinned agent CLIs in
# a folder that works wherever it is mounted. The image and bubblewrap both use it.
set -euo pipefail

root=$1
shift
arch=$(node -p process.arch)
case $arch in
  # The baseline build also runs on processors without AVX2.
  x64) machine=x86_64 opencode=opencode-linux-x64-baseline ;;
  arm64) machine=aarch64 opencode=opencode-linux-arm64 ;;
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
for agent in "$@"; do
  case $agent in
    claude)
      packages+=("@anthropic-ai/claude-code-linux-$arch@2.1.358")
      links+=("claude=node_modules/@anthropic-ai/claude-code-linux-$arch/claude")
      ;;
    codex)
      packages+=("codex@npm:@openai/codex@0.177.3-linux-$arch")
      links+=("codex=node_modules/codex/vendor/$machine-unknown-linux-musl/bin/codex")
      ;;
    opencode)
      # Without rg its skill, grep and glob tools all fail.
      packages+=("$opencode@1.19.5" "@vscode/ripgrep-linux-$arch@1.18.0")
      links+=("opencode=node_modules/$opencode/bin/opencode" "rg=node_modules/@vscode/ripgrep-linux-$arch/bin/rg")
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
