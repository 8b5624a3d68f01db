# shellcheck shell=bash disable=SC2154
pin_opencode() {
  local package=opencode-linux-$arch
  # The baseline build also runs on processors without AVX2.
  if [ "$arch" = x64 ]; then package+=-baseline; fi
  # Without rg its skill, grep and glob tools all fail.
  packages+=("$package@1.19.5" "@vscode/ripgrep-linux-$arch@1.18.0")
  links+=("opencode=node_modules/$package/bin/opencode" "rg=node_modules/@vscode/ripgrep-linux-$arch/bin/rg")
}
