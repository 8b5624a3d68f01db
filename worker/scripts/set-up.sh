#!/usr/bin/env bash
# set-up.sh COMMAND < fast-import stream: builds the repo, runs its set-up and saves both under /env.
set -euo pipefail

# The set-up may install the repo's hooks. They are for its developers' commits, not for this script's.
git() { command git -c core.hooksPath=/dev/null -c commit.gpgSign=false "$@"; }

cd /repo
git init --quiet --initial-branch=main
git fast-import --quiet
git reset --quiet --hard main

# pnpm's store stays under /env, read-only, so that no run has to copy it.
mkdir -p ~/.config/pnpm
printf 'store-dir=/env/pnpm/store\ncache-dir=/env/pnpm/cache\nconfirm-modules-purge=false\n' >~/.config/pnpm/rc

if [ -n "$1" ]; then
  bash -c "$1" >&2 </dev/null || {
    status=$?
    echo 'setup failed'
    exit $status
  }
fi

# Nothing that the set-up did may count as a run's work.
git diff --quiet || git commit --quiet --all --message 'Install dependencies'
git ls-files -z --others --directory >/env/untracked
tr '\0' '\n' </env/untracked | sed 's/[][*?\\]/\\&/g; s|^|/|' >>.git/info/exclude

git remote add origin ~/origin.git
git update-ref refs/remotes/origin/main main
git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
git branch --quiet --set-upstream-to=origin/main
cp -a /repo /env/repo
git clone --quiet --bare --shared /env/repo ~/origin.git

# The one place in its store where pnpm insists on writing.
for store in /env/pnpm/store/v*; do
  [ -d "$store" ] || continue
  rm -rf "$store/projects"
  ln -s /harness "$store/projects"
done
rm -rf ~/.npm/_logs
cp -a ~ /env/home
chmod -R a+rX /env
