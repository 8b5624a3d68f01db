# Opens Redis to workers on other machines, and only with a password:
#   docker compose -f compose.yaml -f compose.publish.yaml up

services:
  redis:
    environment:
      REDISCLI_AUTH: ${FLOW_BENCH_REDIS_PASSWORD:?a published Redis needs a password; see .env.example}
    ports: ["${FLOW_BENCH_REDIS_PUBLISH:-127.0.0.1:6379}:6379"]
