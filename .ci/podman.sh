#!/usr/bin/env bash
# podman.sh [FOLDER]: runs the sandbox's contract tests on a Podman that keeps everything in that folder.
# It is rootless unless root starts it.
set -euo pipefail
cd "$(dirname "$0")/.."

state=${1:-/var/tmp/flow-bench-ci/podman}
mkdir -p "$state"
if ! command -v podman >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends podman catatonit runc
fi

# Podman's own defaults for root are above what some machines allow. crun refuses a mix of cgroups v1 and v2.
cat >"$state/containers.conf" <<EOF
[containers]
default_ulimits = ["nofile=8192:8192", "nproc=8192:8192"]
[engine]
runtime = "runc"
EOF
podman=(env "CONTAINERS_CONF=$state/containers.conf" podman --root "$state/root" --runroot "$state/run" --tmpdir "$state/tmp" --storage-driver overlay)

# No registry may be in reach, and the tests in Docker have already got the base.
base=node:20-bookworm-slim
"${podman[@]}" image exists $base || docker save $base | "${podman[@]}" load --quiet

rm -f "$state/sock"
# Podman leaves a file `oom` in its working folder when a container runs out of memory.
(cd "$state" && exec "${podman[@]}" system service --time 0 "unix://$state/sock") &
service=$!
trap 'kill $service' EXIT
until [ -S "$state/sock" ]; do
  kill -0 $service
  sleep 0.2
done

# With the host's network for builds, Podman leaves the machine's firewall alone.
DOCKER_HOST=unix://$state/sock FLOW_BENCH_SETUP_NETWORK=host FLOW_BENCH_TEST_SANDBOXES=docker \
  cargo test --locked --workspace --test cli -- sealing::an_agent_finds sealing::the_hidden_tests sealing::filling
