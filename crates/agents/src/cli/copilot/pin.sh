# shellcheck shell=bash disable=SC2154
pin_copilot() {
  packages+=("@github/copilot-linux-$arch@1.0.102")
  links+=("copilot=node_modules/@github/copilot-linux-$arch/copilot")
  afterwards+=(unpack_copilot)
}

# The program would otherwise unpack 235 MB into the home folder of every sandbox, which is in memory.
unpack_copilot() {
  env -i HOME="$root/.cache/home" COPILOT_OFFLINE=true \
    "$root/node_modules/@github/copilot-linux-$arch/copilot" --no-auto-update --help >/dev/null
  mv "$root/.cache/home/.cache/copilot/pkg/linux-$arch/"[0-9]* "$root/copilot"
  # It makes no request, even in plain HTTP, without some authority to trust, and a sandbox may have none.
  node -p 'tls.rootCertificates.join("\n")' >"$root/copilot/authorities.pem"
}
