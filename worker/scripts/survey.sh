#!/usr/bin/env bash
# survey.sh < ignore patterns: prints kind, name, commit, committed tree and current tree of every worktree
# and branch, each field ended by NUL.
#
# Trees are written to a git directory of the harness's own, so the agent's index, hooks and configuration
# play no part, and the work is found even if its .git is gone.
set -euo pipefail

own=/harness/git
if [ ! -d $own ]; then
  git init --quiet --bare --template= $own
  mkdir $own/info
  printf '/env/repo/.git/objects\n/repo/.git/objects\n' >$own/objects/info/alternates
fi
base=$(git -C /env/repo rev-parse HEAD)
patterns=$(cat)

worktrees=(/repo)
while IFS= read -r line; do
  folder=${line#worktree }
  if [ "$folder" != "$line" ] && [ "$folder" != /repo ] && [ -d "$folder" ]; then
    worktrees+=("$folder")
  fi
done < <(git -C /repo worktree list --porcelain 2>/dev/null)

for folder in "${worktrees[@]}"; do
  commit=$(git -C "$folder" rev-parse --verify --quiet HEAD 2>/dev/null) || commit=$base
  {
    echo "$patterns"
    for nested in "${worktrees[@]}"; do
      [[ $nested != "$folder"/* ]] || echo "${nested#"$folder"}/"
    done
  } >$own/info/exclude
  (
    cd "$folder"
    export GIT_DIR=$own GIT_WORK_TREE=$folder GIT_INDEX_FILE=$own/index
    rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
    git read-tree "$commit"
    committed=$(git write-tree)
    # A file that cannot be read must not hide the others.
    git add --all --ignore-errors . 2>$own/errors || ! grep 'No space left' $own/errors >&2
    printf '%s\0' folder "$folder" "$commit" "$committed" "$(git write-tree)"
  )
done

git -C /repo for-each-ref --format='%(objectname) %(tree) %(refname:short)' refs/heads 2>/dev/null |
  while read -r commit tree branch; do
    printf '%s\0' branch "$branch" "$commit" "$tree" "$tree"
  done || true
