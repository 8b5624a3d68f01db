#!/usr/bin/env bash
# install.sh < tar of manifests: installs a repo's dependencies, and saves what that made under /env/install.
# It follows building.sh, and its third argument is own-packages.cjs.

mkdir -p /env/install/tools
cd /repo || exit
tar -x
find . ! -type d -print0 >/harness/manifests

configure_pnpm /env/install/pnpm
npm_config_prefix=/env/install/tools run_the_suites_command "$1"
seal_pnpm /env/install/pnpm
/opt/flow-bench/bin/node --eval "$3"

# Each task has its own.
xargs -0 -r rm -f </harness/manifests
cp -a /repo/. /env/install/repo
cp -a ~ /env/install/home
# pnpm's store has each file of node_modules a second time. A suite's own image may lack the program.
if [ -d /env/install/pnpm/store ] && command -v hardlink >/dev/null; then
  hardlink --quiet --ignore-time /env/install/pnpm/store /env/install/repo >&2 || true
fi
chmod -R u+rwX,a+rX /env
