#!/usr/bin/env bash
# Prints the sandboxes that this machine has, and says which it lacks. Under CI it must have both.
set -euo pipefail

sandboxes=()
[ "$(uname)" != Linux ] || sandboxes+=(bwrap)
if docker info >/dev/null 2>&1; then
  sandboxes+=(docker)
elif [ -n "${CI:-}" ]; then
  echo "error: no Docker engine answers, and CI must cover Docker" >&2
  exit 1
else
  echo "NOT COVERED: Docker, because no engine answers. Start one and run this again to cover it." >&2
fi
# The bash of macOS takes an empty array for an unset one.
echo "${sandboxes[*]:-}"
