# The image of the coordinator and the workers. Agents never run in it: see sandbox/Dockerfile.

# Everything but the binary, so that one built elsewhere can be added with `--target runtime`.
FROM debian:bookworm-slim AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/*

# The manifests with empty sources: the dependencies are compiled again only when these change.
FROM rust:1.95-slim-bookworm AS skeleton
WORKDIR /source
COPY . .
RUN rm -r bench docker \
    && find . -type f ! -name 'Cargo.*' ! -name lib.rs ! -name main.rs ! -path '*/benches/*' -delete \
    && find . -type d -empty -delete \
    && for file in $(find . -name '*.rs'); do echo 'fn main() {}' >"$file"; done

FROM rust:1.95-slim-bookworm AS build
COPY docker/authorities/ /usr/local/share/ca-certificates/
RUN update-ca-certificates
WORKDIR /source
COPY --from=skeleton /source .
RUN cargo build --release --locked --package flow-bench
COPY . .
RUN find . -path ./target -prune -o -name '*.rs' -exec touch {} + \
    && cargo build --release --locked --package flow-bench

FROM runtime
COPY --from=build /source/target/release/flow-bench /usr/local/bin/
ENTRYPOINT ["flow-bench"]
