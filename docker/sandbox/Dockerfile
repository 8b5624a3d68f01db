# The image that agents and graders run in. flow-bench builds it when it is needed.
ARG BASE=node:20-bookworm-slim

FROM node:20-bookworm-slim AS tools
ARG AGENTS=claude
COPY install-tools.sh /tmp/
RUN bash /tmp/install-tools.sh /opt/flow-bench $AGENTS

FROM $BASE
USER root
RUN if command -v apt-get >/dev/null; then \
      apt-get update \
      && apt-get install -y --no-install-recommends ca-certificates git procps ripgrep \
      && rm -rf /var/lib/apt/lists/*; \
    fi \
    && git --version \
    && mkdir -p /env /repo /home/agent /harness /hidden \
    && chown 1000:1000 /env /repo /home/agent /harness
COPY --from=tools /opt/flow-bench /opt/flow-bench
COPY supervisor.cjs gh.cjs /opt/flow-bench/
RUN chmod 755 /opt/flow-bench/supervisor.cjs /opt/flow-bench/gh.cjs
USER 1000:1000
