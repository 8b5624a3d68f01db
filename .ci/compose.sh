#!/usr/bin/env bash
# Runs the compose stack as a user would, in a copy of its files, with the binary that is already built.
set -euo pipefail
cd "$(dirname "$0")/.."

binary=${1:-target/debug/flow-bench}
# The binary as the tests build it, so that nothing is compiled again.
[ $# -gt 0 ] || cargo test --quiet --locked --workspace --no-run
project=flow-bench-ci-$$
work=$(mktemp -d)

if docker compose version >/dev/null 2>&1; then
  compose_command=(docker compose)
else
  tools=/var/tmp/flow-bench-ci/compose
  [ -x $tools/bin/docker-compose ] || micromamba create -q -y -p $tools -c conda-forge docker-compose=2.40.1
  compose_command=("$tools/bin/docker-compose")
fi

# compose [NAME=VALUE]... ARGUMENT...: no credential or setting of the caller's reaches the stack.
compose() {
  local settings=() name
  for name in PATH HOME DOCKER_HOST FLOW_BENCH_SETUP_NETWORK NODE_EXTRA_CA_CERTS; do
    [ -z "${!name:-}" ] || settings+=("$name=${!name}")
  done
  while [[ $1 == *=* ]]; do
    settings+=("$1")
    shift
  done
  (cd "$work/checkout" && env -i "${settings[@]}" timeout 1200 "${compose_command[@]}" -p "$project" "$@")
}

clean_up() {
  compose down --volumes --timeout 5 >/dev/null 2>&1 || true
  docker rmi "$project-worker" "$project-coordinator" "$project-runtime" >/dev/null 2>&1 || true
  rm -rf "$work"
}
trap clean_up EXIT

fail() {
  tail -n 60 "$work/up.log" >&2 || true
  echo "error: $*" >&2
  exit 1
}

up() {
  compose up --no-build --exit-code-from coordinator "$@" >"$work/up.log" 2>&1
}

mkdir -p "$work/checkout/docker" "$work/image"
cp compose.yaml compose.publish.yaml "$work/checkout"
cp docker/coordinator.sh "$work/checkout/docker"
# Results that are root's would prove nothing.
[ "$(id -u)" != 0 ] || chown -R 1234:1234 "$work/checkout"

cp "$binary" "$work/image/flow-bench"
runtime=$project-runtime
docker build --quiet --network "${FLOW_BENCH_SETUP_NETWORK:-default}" --target runtime --tag "$runtime" - <docker/Dockerfile >/dev/null
printf 'FROM %s\nCOPY flow-bench /usr/local/bin/\nENTRYPOINT ["flow-bench"]\n' "$runtime" >"$work/image/Dockerfile"
docker build --quiet --tag "$project-worker" --tag "$project-coordinator" "$work/image" >/dev/null

echo "A credential reaches the workers only, and only with a budget."
key=ANTHROPIC_API_KEY=made-up-key
[[ $(compose $key config) != *made-up-key* ]] || fail "a credential is passed on without a budget"
[ "$(compose $key FLOW_BENCH_BUDGET_USD=1 config | grep -c made-up-key)" = 1 ] || fail "not one service has the credential"

echo "Redis is published only by the override, and only with a password."
[[ $(compose config) != *published* ]] || fail "Redis is published by default"
publish=(-f compose.yaml -f compose.publish.yaml)
! compose "${publish[@]}" config >/dev/null 2>&1 || fail "Redis can be published without a password"
[[ $(compose FLOW_BENCH_REDIS_PASSWORD=made-up "${publish[@]}" config) == *published* ]] || fail "the override publishes nothing"

echo "With no budget, it rehearses; a third worker joins meanwhile."
printf '%s\n' FLOW_BENCH_CONFIGS=bare,both FLOW_BENCH_SLOTS=1 >"$work/checkout/.env"
batch=$work/checkout/results/rehearsal
up --scale worker=2 &
first=$!
while [ ! -f "$batch/batch.json" ] && kill -0 $first 2>/dev/null; do sleep 0.2; done
compose up --no-build --detach --no-deps --no-recreate --scale worker=3 worker >/dev/null 2>&1
wait $first || fail "the batch failed"
node - "$batch/results.jsonl" <<'SCRIPT' || fail "the results are wrong"
const assert = require('node:assert');
const runs = require('node:fs').readFileSync(process.argv[2], 'utf8').trim().split('\n').map((line) => JSON.parse(line));
// What the patches in bench/flow/rehearsal/F1.json pass, by repetition.
const passed = { 1: 5, 2: 4, 3: 2 };
assert.equal(runs.length, 4);
assert.equal(new Set(runs.map((run) => run.worker)).size, 3);
for (const run of runs) assert.deepEqual([run.rehearsal, run.score.hidden.passed], [true, passed[run.rep]], run.name);
SCRIPT
[ -z "$(find "$work/checkout/results" ! -uid "$(stat -c %u "$work/checkout")")" ] || fail "results belong to another user"

echo "A second up, with a password and a credential but no budget, has nothing to do."
before=$(cat "$batch/results.jsonl" "$batch/spend.jsonl" | cksum)
printf '%s\n' FLOW_BENCH_REDIS_PASSWORD=made-up/password $key >>"$work/checkout/.env"
up || fail "the second up failed"
grep -q "Every run is already done" "$work/up.log" || fail "the batch was not resumed"
[ "$(cat "$batch/results.jsonl" "$batch/spend.jsonl" | cksum)" = "$before" ] || fail "something ran again"

compose up --detach --wait redis >/dev/null 2>&1
[[ $(compose exec -T redis env -u REDISCLI_AUTH redis-cli ping) == NOAUTH* ]] || fail "Redis asks for no password"
[ "$(compose exec -T redis redis-cli dbsize)" = 0 ] || fail "keys are left in Redis"
echo "The compose stack works."
