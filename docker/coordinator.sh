#!/usr/bin/env bash
# Turns the settings in .env.example into a `flow-bench matrix` or `try`, run as the owner of the checkout.
set -euo pipefail

if [ -n "${FLOW_BENCH_TRY:-}" ]; then
  arguments=(try "$FLOW_BENCH_TRY" --redis "$FLOW_BENCH_REDIS")
  # The current folder is flow-bench's own checkout, which must not give the tasks.
  if [ -n "${FLOW_BENCH_REPO:-}" ]; then arguments+=(--repo "$FLOW_BENCH_REPO"); else arguments+=(--suite flow-wide); fi
  [ -z "${FLOW_BENCH_TRY_TASKS:-}" ] || arguments+=(--tasks "$FLOW_BENCH_TRY_TASKS")
  rehearsal=(--rehearse --out "results/${FLOW_BENCH_BATCH:-try-rehearsal}")
  live=results/${FLOW_BENCH_BATCH:-try}
else
  arguments=(matrix --redis "$FLOW_BENCH_REDIS" --suite "${FLOW_BENCH_SUITE:-flow}")
  rehearsal=(--rehearse --stand-ins --out "results/${FLOW_BENCH_BATCH:-rehearsal}")
  live=results/${FLOW_BENCH_BATCH:-live}
fi
[ -z "${FLOW_BENCH_CONFIGS:-}" ] || arguments+=(--config "$FLOW_BENCH_CONFIGS")
[ -z "${FLOW_BENCH_TASKS:-}" ] || arguments+=(--task "$FLOW_BENCH_TASKS")
[ -z "${FLOW_BENCH_REPEAT:-}" ] || arguments+=(--repeat "$FLOW_BENCH_REPEAT")
IFS=, read -ra packs <<<"${FLOW_BENCH_PACKS:-}"
for pack in "${packs[@]}"; do
  arguments+=(--pack "$pack")
done

if [ -n "${FLOW_BENCH_BUDGET_USD:-}" ] && [ -n "${HAS_CREDENTIAL:-}" ]; then
  arguments+=(--budget-usd "$FLOW_BENCH_BUDGET_USD" --yes --out "$live")
else
  if [ -n "${FLOW_BENCH_BUDGET_USD:-}${HAS_CREDENTIAL:-}" ]; then
    echo "Rehearsing: a live batch needs both FLOW_BENCH_BUDGET_USD and a credential. See .env.example." >&2
  fi
  arguments+=("${rehearsal[@]}")
fi

# Git fetches the packs, and takes only one file of authorities.
export GIT_SSL_CAINFO=/tmp/authorities.pem
cat /etc/ssl/certs/ca-certificates.crt "$NODE_EXTRA_CA_CERTS" >"$GIT_SSL_CAINFO"

user=$(stat -c %u .) group=$(stat -c %g .)
chown -R "$user:$group" "$FLOW_BENCH_CACHE"
# The engine creates a missing folder as root's.
[ "$(stat -c %u results)" != 0 ] || chown "$user:$group" results
HOME=$FLOW_BENCH_CACHE exec setpriv --reuid "$user" --regid "$group" --clear-groups flow-bench "${arguments[@]}"
