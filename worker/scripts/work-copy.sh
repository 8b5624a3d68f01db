#!/usr/bin/env bash
# Fills /repo and the home folder: the install first, and over it what the task's set-up made.
set -euo pipefail

fill() {
  if [ -d "/env/install/$2" ]; then
    cp -a --no-preserve=links "/env/install/$2/." "$1"
    (cd "$1" && xargs -0 -r rm -rf <"/env/$2.removed")
  fi
  cp -a --remove-destination "/env/$2/." "$1"
}

fill /repo repo
fill ~ home
