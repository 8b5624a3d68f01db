#!/usr/bin/env bash
# set-up.sh demo|check|test|bench: installs what that needs and this machine lacks, or names the command that does.
set -euo pipefail
cd "$(dirname "$0")/.."

has() { command -v "$1" >/dev/null 2>&1; }

for tool in cargo node npm; do
  has $tool || {
    echo "error: $tool is missing; install Rust 1.95 (https://rustup.rs) and Node 20 (https://nodejs.org)" >&2
    exit 2
  }
done

is_a_mac() { [ "$(uname)" = Darwin ]; }

packages=()
# want DEBIAN_NAME [HOMEBREW_NAME]
want() { if is_a_mac; then packages+=("${2:-$1}"); else packages+=("$1"); fi; }

engine=no
[ "$1" != check ] && { docker info || podman --remote info; } >/dev/null 2>&1 && engine=yes
if is_a_mac; then
  xcode-select -p >/dev/null 2>&1 || {
    echo "error: the compiler and git are missing. Run \`xcode-select --install\`, and try again" >&2
    exit 2
  }
  [ "$1" = check ] || [ $engine = yes ] || {
    echo "error: no engine answers. Start Docker Desktop, OrbStack, Colima or a Podman machine, and try again" >&2
    exit 2
  }
fi
has cc || want build-essential
has git || want git
# Bubblewrap's sandboxes use the system's own programs.
if ! is_a_mac && [ "$1" != check ] && { [ $engine = no ] || [ "$1" != demo ]; }; then
  has bwrap || want bubblewrap
  [ -x /usr/bin/git ] || want git
  [ -x /usr/bin/pkill ] || want procps
  for tool in curl jq python3; do
    [ -x /usr/bin/$tool ] || want "$tool"
  done
fi
[ "$1" = demo ] || has redis-server || want redis-server redis
[ "$1" != bench ] || [ -x /usr/bin/time ] || want time
if [ "$1" = check ] || [ "$1" = test ]; then
  # The openssl of macOS is LibreSSL, which lacks flags that the tests use.
  [[ $(openssl version 2>/dev/null) == OpenSSL* ]] || want openssl
  has shellcheck || want shellcheck
fi
if [ "$1" = test ]; then
  has go || want golang-go go
  [ -n "${CHROMIUM:-}" ] || has chromium || has chromium-browser || has google-chrome ||
    [ -d "/Applications/Google Chrome.app" ] || [ -d /Applications/Chromium.app ] || want chromium google-chrome
  # LiteLLM needs a later Python than that of macOS.
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null || want python3 python
  is_a_mac || [ -x /usr/bin/rg ] || want ripgrep
  is_a_mac || /usr/bin/python3 -c 'import ensurepip, pip, pytest' 2>/dev/null ||
    packages+=(python3-pip python3-pytest python3-venv)
fi

if [ ${#packages[@]} -gt 0 ]; then
  install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq ${packages[*]}"
  if is_a_mac && has brew; then
    echo "Installing ${packages[*]}" >&2
    brew install --quiet "${packages[@]}" >&2
  elif ! has apt-get; then
    echo "error: install these with your package manager, and try again: ${packages[*]}" >&2
    exit 2
  elif [ "$(id -u)" = 0 ]; then
    echo "Installing ${packages[*]}" >&2
    sh -c "$install" >&2
  elif sudo -n true 2>/dev/null; then
    echo "Installing ${packages[*]}" >&2
    sudo -n sh -c "$install" >&2
  else
    echo "error: some packages are missing. Run this, and try again:" >&2
    echo "  sudo sh -c '$install'" >&2
    exit 2
  fi
fi

if [ "$1" = check ] || [ "$1" = test ]; then
  { cargo clippy --version && cargo fmt --version; } >/dev/null 2>&1 || rustup component add clippy rustfmt
  for project in . tests/browser; do
    [ $project/node_modules/.package-lock.json -nt $project/package-lock.json ] ||
      npm ci --prefix $project --no-audit --no-fund --loglevel error
  done
fi

if [ "$1" = test ]; then
  # The tests' own cache: see shared_cache in coordinator/tests/cli/support.
  litellm=/var/tmp/flow-bench-tests-$(id -u)/litellm
  if [ ! -x "$litellm/bin/litellm" ]; then
    echo "Installing LiteLLM, which a test puts before the model" >&2
    python3 -m venv "$litellm"
    "$litellm/bin/pip" install --quiet --no-compile 'litellm[proxy]==1.108.0'
  fi
fi
