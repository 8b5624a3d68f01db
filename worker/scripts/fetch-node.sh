#!/usr/bin/env bash
# Puts Node $4 under /env/install/node. It follows building.sh, and install.sh may follow it.

node_folder=/env/install/node
packages=("node-linux-$(/opt/flow-bench/bin/node -p process.arch)@$4")
# The sandbox's own npm needs a later Node.
[ "${4%%.*}" -ge 18 ] || packages+=(npm@8.19.4)
mkdir -p $node_folder
echo '{}' >$node_folder/package.json
{
  PATH=/opt/flow-bench/bin:$PATH npm install --prefix $node_folder --cache /harness/node-cache --ignore-scripts \
    --no-fund --no-package-lock --loglevel error "${packages[@]}" &&
    $node_folder/node_modules/.bin/node --version
} >&2 </dev/null || {
  echo 'no node'
  exit 1
}
rm -rf /harness/node-cache $node_folder/node_modules/node-linux-*/{include,share}
chmod -R u+rwX,a+rX /env
