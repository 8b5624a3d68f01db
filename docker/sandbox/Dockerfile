# The image that agents and graders run in. flow-bench builds it when it is needed.
ARG BASE=node:20-bookworm-slim
# What install-tools.sh has made. It runs in a container of its own, so that no layer holds a registry's login.
ARG TOOLS

FROM $TOOLS AS tools

FROM $BASE
USER root
# A task may need Node 25 or later, which needs libatomic1.
RUN if command -v apt-get >/dev/null; then \
      apt-get -o "Acquire::https::CaInfo=$SSL_CERT_FILE" update \
      && apt-get -o "Acquire::https::CaInfo=$SSL_CERT_FILE" install -y --no-install-recommends \
        ca-certificates curl git jq libatomic1 procps ripgrep \
        $(command -v pip3 >/dev/null || echo python3 python3-pip python3-venv) \
      && rm -rf /var/lib/apt/lists/*; \
    fi \
    && git --version \
    && mkdir -p /env /repo /home/agent /harness /hidden \
    && chown 1000:1000 /env /repo /home/agent /harness
COPY --from=tools /opt/flow-bench /opt/flow-bench
COPY supervisor.cjs gh.cjs /opt/flow-bench/
RUN chmod 755 /opt/flow-bench/supervisor.cjs /opt/flow-bench/gh.cjs
USER 1000:1000
