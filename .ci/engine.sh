#!/usr/bin/env bash
# Starts a Docker engine where none answers, and provides base images where none can be pulled.
set -euo pipefail

state=/var/tmp/flow-bench-ci
mkdir -p "$state"

start_engine() {
  # These flags leave the machine's firewall alone; containers then reach only each other.
  setsid dockerd --iptables=false --ip-forward=false --ip-masq=false >"$state/dockerd.log" 2>&1 </dev/null &
  for _ in $(seq 120); do
    docker info >/dev/null 2>&1 && return
    sleep 0.5
  done
  tail -n 30 "$state/dockerd.log" >&2
  return 1
}

# debian_root PACKAGES: prints the path of a minimal Debian root file system with these packages.
debian_root() {
  local archive="$state/debian-${1//,/-}.tar"
  if [ ! -f "$archive" ]; then
    mmdebstrap --quiet --variant=apt --include="$1" bookworm "$state/partial.tar" >&2
    mv "$state/partial.tar" "$archive"
  fi
  echo "$archive"
}

# stand_in TAG PACKAGES [FILL]: imports Debian under TAG, with what FILL puts into /usr/local.
# It trusts no authority of this machine, so a build works only if flow-bench brings them.
stand_in() {
  local tag=$1 packages=$2 fill=${3:-true} work
  docker image inspect "$tag" >/dev/null 2>&1 && return
  echo "Building a stand-in for $tag" >&2
  work=$(mktemp -d)
  mkdir -p "$work"/usr/local/{bin,lib,share}
  "$fill" "$work/usr/local"
  cp "$(debian_root "$packages")" "$work/root.tar"
  # Files only: a folder that is in the archive twice breaks the import.
  (cd "$work" && find ./usr ! -type d -print0 | tar --append --file root.tar --null --files-from -)
  docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
    "$work/root.tar" "$tag" >/dev/null
  rm -rf "$work"
}

with_node() {
  mkdir "$1/lib/node_modules"
  cp "$(readlink -f "$(command -v node)")" "$1/bin/node"
  cp -a "$(dirname "$(readlink -f "$(command -v npm)")")/.." "$1/lib/node_modules/npm"
  ln -s ../lib/node_modules/npm/bin/npm-cli.js "$1/bin/npm"
  ln -s ../lib/node_modules/npm/bin/npx-cli.js "$1/bin/npx"
}

with_rust() {
  cp -a "$(rustc --print sysroot)"/{bin,lib} "$1/"
}

# An engine that someone else started can pull the real images.
if ! docker info >/dev/null 2>&1; then
  start_engine
  touch "$state/our-engine"
fi
if [ -f "$state/our-engine" ]; then
  common=git,ca-certificates,procps,libstdc++6,redis-server
  stand_in node:20-bookworm-slim "$common" with_node
  stand_in debian:bookworm-slim "$common"
  stand_in redis:7-bookworm "$common"
  if [ "${1:-}" = --with-rust ]; then
    stand_in rust:1.95-slim-bookworm ca-certificates,gcc,libc6-dev with_rust
  fi
fi
