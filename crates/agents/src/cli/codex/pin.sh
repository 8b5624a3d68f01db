# shellcheck shell=bash disable=SC2154
pin_codex() {
  local machine=x86_64
  if [ "$arch" = arm64 ]; then machine=aarch64; fi
  packages+=("codex@npm:@openai/codex@0.177.3-linux-$arch")
  links+=("codex=node_modules/codex/vendor/$machine-unknown-linux-musl/bin/codex")
}
