# shellcheck shell=bash disable=SC2154
pin_claude() {
  packages+=("@anthropic-ai/claude-code-linux-$arch@2.1.358")
  links+=("claude=node_modules/@anthropic-ai/claude-code-linux-$arch/claude")
}
