#!/usr/bin/env bash
# Begins both install.sh and set-up.sh. Their arguments are the suite's command, and a word if it has its own image.
set -euo pipefail

# These come before the harness's own on the PATH.
if [ -n "$2" ]; then
  mkdir -p /env/bin
  for program in node npm npx pnpm rg; do
    if found=$(PATH=${PATH#*/opt/flow-bench/bin:} command -v $program); then
      ln -sf "$found" /env/bin/$program
    fi
  done
fi

# pnpm's store stays in this folder, read-only, so that no run has to copy it.
configure_pnpm() {
  mkdir -p ~/.config/pnpm
  printf '%s\n' "store-dir=$1/store" "cache-dir=$1/cache" confirm-modules-purge=false \
    manage-package-manager-versions=false package-manager-strict=false >~/.config/pnpm/rc
}

run_the_suites_command() {
  if [ -n "$NPM_REGISTRIES" ] && [ ! -f ~/.npmrc ]; then
    printf %s "$NPM_REGISTRIES" >~/.npmrc
  fi
  bash -c "$1" >&2 </dev/null || {
    local status=$?
    echo 'command failed'
    exit $status
  }
  rm -rf ~/.npm/_logs
}

# Its `projects` is the one place in its store where pnpm insists on writing.
seal_pnpm() {
  local store
  for store in "$1"/store/v*; do
    [ -d "$store" ] || continue
    rm -rf "$store/projects"
    ln -s /harness "$store/projects"
  done
}
