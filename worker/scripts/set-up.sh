#!/usr/bin/env bash
# set-up.sh < fast-import stream: builds a task's repo on its install, if it has one, runs its set-up, and saves
# what the install lacks under /env. It follows building.sh, and its third argument is own-packages.cjs.

# The set-up may install the repo's hooks. They are for its developers' commits, not for this script's.
git() { command git -c core.hooksPath=/dev/null -c commit.gpgSign=false "$@"; }

list() { (cd "$1" && find . -print0 | LC_ALL=C sort -z); }

# save FOLDER NAME: keeps what is new or changed in it as /env/NAME, and notes what is gone.
save() {
  local before=/harness/$2.before after=/harness/$2.after
  list "$1" >"$after"
  LC_ALL=C comm -z -23 "$before" "$after" >"/env/$2.removed"
  mkdir "/env/$2"
  {
    LC_ALL=C comm -z -13 "$before" "$after"
    (cd "$1" && find . -cnewer /harness/installed -print0)
  } | LC_ALL=C sort -zu | tar -c --format=posix -C "$1" --null --no-recursion -T - |
    tar -xp --delay-directory-restore -C "/env/$2"
}

if [ -d /env/install/repo ]; then
  cp -a --no-preserve=links /env/install/repo/. /repo
  cp -a /env/install/home/. ~
  list /repo >/harness/repo.before
  list ~ >/harness/home.before
  touch /harness/installed
  # Until the file system's clock has moved on.
  sleep 0.02
else
  touch /harness/{repo.before,home.before,installed}
  configure_pnpm /env/pnpm
fi

cd /repo || exit
git init --quiet --initial-branch=main
if [ -f /harness/objects.pack ]; then
  git index-pack --stdin </harness/objects.pack >/dev/null
  rm /harness/objects.pack
fi
git fast-import --quiet
git reset --quiet --hard main

run_the_suites_command "$1"
seal_pnpm /env/pnpm
if [ -d node_modules ] && [ ! -d /env/install/repo ]; then
  git ls-files -z -- package.json '*lock.json' npm-shrinkwrap.json '*lock.yaml' '*yarn.lock' >/harness/manifests
  /opt/flow-bench/bin/node --eval "$3"
fi

# Nothing that the set-up did may count as a run's work.
git diff --quiet || git commit --quiet --all --message 'Install dependencies'
git ls-files -z --others --directory >/env/untracked
tr '\0' '\n' </env/untracked | sed 's/[][*?\\]/\\&/g; s|^|/|' >>.git/info/exclude

git remote add origin ~/origin.git
git update-ref refs/remotes/origin/main main
git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
git branch --quiet --set-upstream-to=origin/main
save /repo repo
git clone --quiet --bare --shared /env/repo ~/origin.git
save ~ home
find /env -mindepth 1 -maxdepth 1 ! -name install -exec chmod -R u+rwX,a+rX {} +
chmod a+rx /env
