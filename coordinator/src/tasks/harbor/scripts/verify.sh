#!/usr/bin/env bash
# verify.sh [NAME=VALUE]...: runs an imported task's test.sh with these variables, and reports its reward.
set -euo pipefail

# The image's /tests and /logs are links to these.
rm -rf /harness/tests /harness/logs
ln -s "/hidden/test_$TASK" /harness/tests
mkdir -p /harness/logs/{verifier,agent,artifacts}

# As in Harbor, its exit code means nothing.
env -u TASK -u BASE -u PATCH -u JUNIT "$@" bash /tests/test.sh || true

rm -rf "$JUNIT"
NODE_OPTIONS='' /opt/flow-bench/bin/node /hidden/reward.cjs /harness/logs/verifier "$JUNIT"
