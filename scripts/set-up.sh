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

packages=()
has cc || packages+=(build-essential)
has git || packages+=(git)
engine=no
[ "$1" != check ] && docker info >/dev/null 2>&1 && engine=yes
# Bubblewrap's sandboxes use the system's own programs.
if [ "$(uname)" = Linux ] && [ "$1" != check ] && { [ $engine = no ] || [ "$1" != demo ]; }; then
  has bwrap || packages+=(bubblewrap)
  [ -x /usr/bin/git ] || packages+=(git)
  [ -x /usr/bin/pkill ] || packages+=(procps)
  for tool in curl jq python3; do
    [ -x /usr/bin/$tool ] || packages+=("$tool")
  done
fi
[ "$1" = demo ] || has redis-server || packages+=(redis-server)
[ "$1" != bench ] || [ -x /usr/bin/time ] || packages+=(time)
if [ "$1" = check ] || [ "$1" = test ]; then
  has openssl || packages+=(openssl)
  has shellcheck || packages+=(shellcheck)
fi
if [ "$1" = test ]; then
  has go || packages+=(golang-go)
  [ -n "${CHROMIUM:-}" ] || has chromium || has chromium-browser || has google-chrome || packages+=(chromium)
  [ "$(uname)" != Linux ] || [ -x /usr/bin/rg ] || packages+=(ripgrep)
  [ "$(uname)" != Linux ] || /usr/bin/python3 -c 'import ensurepip, pip, pytest' 2>/dev/null ||
    packages+=(python3-pip python3-pytest python3-venv)
fi

if [ ${#packages[@]} -gt 0 ]; then
  install="apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq ${packages[*]}"
  if ! has apt-get; then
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
