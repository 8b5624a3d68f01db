# Redis, workers and a coordinator. The settings are in .env.example, and the manual is docs/cluster.md.

x-flow-bench: &flow-bench
  build:
    context: .
    dockerfile: docker/Dockerfile
    network: ${FLOW_BENCH_SETUP_NETWORK:-default}
    args: [HTTP_PROXY, HTTPS_PROXY, NO_PROXY, http_proxy, https_proxy, no_proxy]
  init: true
  read_only: true
  tmpfs: [/tmp]
  security_opt: [no-new-privileges:true]

x-environment: &environment
  FLOW_BENCH_REDIS: ${FLOW_BENCH_REDIS:-redis://redis:6379}
  FLOW_BENCH_REDIS_PASSWORD: ${FLOW_BENCH_REDIS_PASSWORD:-}
  FLOW_BENCH_LOG_FORMAT: ${FLOW_BENCH_LOG_FORMAT:-text}
  FLOW_BENCH_LOG:
  HTTP_PROXY:
  HTTPS_PROXY:
  NO_PROXY:
  http_proxy:
  https_proxy:
  no_proxy:
  NODE_EXTRA_CA_CERTS: /run/authorities.pem

x-authorities: &authorities ${NODE_EXTRA_CA_CERTS:-/dev/null}:/run/authorities.pem:ro

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 6
  start_period: 30s

services:
  redis:
    image: redis:7-bookworm
    # A commit is on disk before it is confirmed. An empty password is none.
    command:
      - redis-server
      - --dir
      - /data
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
      - --protected-mode
      - "no"
      - --loglevel
      - warning
      - --requirepass
      - ${FLOW_BENCH_REDIS_PASSWORD:-}
    environment:
      REDISCLI_AUTH: ${FLOW_BENCH_REDIS_PASSWORD:-}
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      <<: *health
      interval: 2s
      test: redis-cli ping 2>&1 | grep -qx PONG

  worker:
    <<: *flow-bench
    command: [worker, --sandbox, docker, --slots, "${FLOW_BENCH_SLOTS:-2}"]
    environment:
      <<: *environment
      FLOW_BENCH_SETUP_NETWORK:
      # Without a budget no container gets a credential, so nothing can be spent.
      ANTHROPIC_API_KEY: ${FLOW_BENCH_BUDGET_USD:+${ANTHROPIC_API_KEY:-}}
      ANTHROPIC_AUTH_TOKEN: ${FLOW_BENCH_BUDGET_USD:+${ANTHROPIC_AUTH_TOKEN:-}}
      CLAUDE_CODE_OAUTH_TOKEN: ${FLOW_BENCH_BUDGET_USD:+${CLAUDE_CODE_OAUTH_TOKEN:-}}
      OPENAI_API_KEY: ${FLOW_BENCH_BUDGET_USD:+${OPENAI_API_KEY:-}}
      ANTHROPIC_CUSTOM_HEADERS: ${FLOW_BENCH_BUDGET_USD:+${ANTHROPIC_CUSTOM_HEADERS:-}}
      ANTHROPIC_BASE_URL:
      OPENAI_BASE_URL:
      OPENAI_ORGANIZATION:
      OPENAI_PROJECT:
      NPM_CONFIG_USERCONFIG: /run/npmrc
      NPM_TOKEN:
      npm_config_registry:
      NPM_CONFIG_REGISTRY:
      PIP_INDEX_URL:
      PIP_EXTRA_INDEX_URL:
      UV_DEFAULT_INDEX:
      GOPROXY:
    volumes:
      # This is root on the host: see docs/cluster.md. No sandbox gets it.
      - ${FLOW_BENCH_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - ${NPM_CONFIG_USERCONFIG:-/dev/null}:/run/npmrc:ro
      - *authorities
    cap_drop: [ALL]
    # To read an .npmrc that only its owner may.
    cap_add: [DAC_OVERRIDE]
    depends_on:
      redis: { condition: service_healthy }
    restart: unless-stopped
    # A worker that is told to stop first finishes the runs that are being paid for.
    stop_grace_period: 2h
    healthcheck:
      <<: *health
      test: flow-bench status --json | grep -qF "\"$$(uname -n)-"

  coordinator:
    <<: *flow-bench
    entrypoint: [bash, docker/coordinator.sh]
    working_dir: /work
    environment:
      <<: *environment
      FLOW_BENCH_CACHE: /cache
      FLOW_BENCH_BATCH:
      FLOW_BENCH_BUDGET_USD:
      FLOW_BENCH_CONFIGS:
      FLOW_BENCH_PACKS:
      FLOW_BENCH_REPEAT:
      FLOW_BENCH_REPO:
      FLOW_BENCH_SUITE:
      FLOW_BENCH_TASKS:
      FLOW_BENCH_TRY:
      FLOW_BENCH_TRY_TASKS:
      RUN_TAG:
      ANTHROPIC_DEFAULT_FABLE_MODEL:
      ANTHROPIC_DEFAULT_HAIKU_MODEL:
      ANTHROPIC_DEFAULT_OPUS_MODEL:
      ANTHROPIC_DEFAULT_SONNET_MODEL:
      ANTHROPIC_SMALL_FAST_MODEL:
      CLAUDE_CODE_SUBAGENT_MODEL:
      HAS_CREDENTIAL: ${ANTHROPIC_API_KEY:+1}${ANTHROPIC_AUTH_TOKEN:+1}${CLAUDE_CODE_OAUTH_TOKEN:+1}${OPENAI_API_KEY:+1}
    volumes:
      - .:/work:ro
      - ./results:/work/results
      - ${FLOW_BENCH_LOCAL:-.}:/local:ro
      - cache:/cache
      - *authorities
    depends_on:
      redis: { condition: service_healthy }
      worker: { condition: service_healthy }
    stop_grace_period: 1m
    healthcheck:
      <<: *health
      interval: 15s
      test: [CMD, flow-bench, status]

volumes:
  redis:
  cache:
