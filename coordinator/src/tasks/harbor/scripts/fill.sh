#!/usr/bin/env bash
# An imported task's set-up: makes a repo of one commit from the files that adopt.sh set aside.
set -euo pipefail

task=/opt/flow-bench-task
git() { command git -c gc.auto=0 -c core.hooksPath=/dev/null -c core.safecrlf=false "$@"; }

# All that is there is the suite's placeholder.
find . -mindepth 1 -delete

if [ -d $task/home ]; then
  cp -R --preserve=mode,timestamps,links $task/home/. ~
  chmod -R u+w ~
  # No run has skills or settings of a user's own, or a bare one would not be bare.
  rm -rf ~/.claude ~/.claude.json ~/.codex ~/.copilot ~/.agents ~/.opencode ~/.config/opencode
fi

cp -a $task/work/. .
git init --quiet --initial-branch=main
git add --all
# Whatever a run writes into a folder that git does not know would be no part of its work.
while mapfile -d '' -t unknown < <(git ls-files -z --others --directory --exclude-standard | grep -z '/$') &&
  [ ${#unknown[@]} -gt 0 ]; do
  for folder in "${unknown[@]}"; do
    touch -- "$folder.gitkeep"
    git --literal-pathspecs add --force -- "$folder.gitkeep"
    git --literal-pathspecs ls-files --error-unmatch -- "$folder.gitkeep" >/dev/null
  done
done
git commit --quiet --allow-empty --message 'Initial commit'
