#!/usr/bin/env bash
# survey.sh BYTES < ignore patterns: prints seven fields, each ended by NUL, for every worktree and branch: kind,
# name, commit, committed tree, current tree, the lines of files that are too large for that tree or that git refuses,
# and the lines of ignored files that may be work. It follows ignored-files.sh.
#
# Trees are written to a git directory of the harness's own, so the agent's hooks and configuration play no
# part, and the work is found even if its .git is gone.
set -euo pipefail

largest=$1
own=/harness/git
origin=~/origin.git
if [ ! -d $own ]; then
  git init --quiet --bare --template= $own
  mkdir $own/info
  printf '%s/objects\n' /env/repo/.git /repo/.git "$origin" >$own/objects/info/alternates
fi
base=$(git -C /env/repo rev-parse HEAD)
patterns=$(cat)

own_git() { GIT_DIR=$own GIT_WORK_TREE=$PWD GIT_INDEX_FILE=$index git "$@"; }

new_paths() { own_git ls-files -z --others --exclude-standard; }

# Git does not look into a nested repo, unless the index has a file there. `git add` drops the made-up one.
open_nested_repos() {
  local link nested blob
  if [ "$commit" != "$base" ]; then
    own_git diff-tree -r -z --no-renames --diff-filter=AT "$base" "$commit" |
      sed -zn '/^:[0-7]* 160000 /{n;p}' |
      while IFS= read -r -d '' link; do own_git update-index --force-remove -- "$link"; done
  fi
  while new_paths >$own/new && mapfile -d '' -t nested < <(grep -z '/$' $own/new) && [ ${#nested[@]} -gt 0 ]; do
    blob=$(own_git hash-object -w --stdin </dev/null)
    printf "100644 $blob\\t%s.flow-bench\\0" "${nested[@]}" | own_git update-index -z --index-info
    # Git refuses some names, and would list them for ever.
    [ "$(new_paths | cksum)" != "$(cksum <$own/new)" ] || break
  done
}

# What `git add --force` has staged is work, though it is ignored.
add_forced_files() {
  git -c core.fsmonitor=false ls-files -z --cached --ignored --exclude-standard |
    own_git update-index -z --add --remove --stdin
}

# Some files, such as one that is not in its declared encoding, make git give up on all. Prints those.
add_one_by_one() {
  local path
  own_git ls-files -z --modified --others --exclude-standard | while IFS= read -r -d '' path; do
    own_git --literal-pathspecs add --all -- "$path" || echo "$path"
  done
}

large_new_files() {
  # shellcheck disable=SC2016
  sed -z 's|^|./|' $own/new | xargs -0 -r sh -c 'find "$@" -maxdepth 0 -type f -size "+$0c"' "$largest" | cut -c3-
}

# In an imported task, /repo is a link to the task's own work folder, and git names that.
work_copy=$(readlink -f /repo)
worktrees=("$work_copy")
while IFS= read -r line; do
  folder=${line#worktree }
  if [ "$folder" != "$line" ] && [ "$folder" != "$work_copy" ] && [ -d "$folder" ]; then
    worktrees+=("$folder")
  fi
done < <(git -C /repo worktree list --porcelain 2>/dev/null)

for folder in "${worktrees[@]}"; do
  cd "$folder" || continue
  commit=$(git rev-parse --verify --quiet 'HEAD^{commit}' 2>/dev/null) || commit=$base
  {
    echo "$patterns"
    for nested in "${worktrees[@]}"; do
      [[ $nested != "$folder"/* ]] || echo "${nested#"$folder"}/"
    done
    # Python writes these whenever it runs, and not every repo ignores them.
    echo __pycache__/
  } >$own/info/exclude
  # Kept between surveys, so that only the files that have changed are read again.
  index=$own/index-$(echo "$folder" | cksum | cut -d' ' -f1)
  rm -f "$index.lock"
  if ! own_git read-tree --reset "$commit" 2>/dev/null; then
    rm -f "$index"
    own_git cat-file -e "$commit" || commit=$base
    own_git read-tree "$commit"
  fi
  committed=$(own_git rev-parse "$commit^{tree}")
  open_nested_repos
  large=$(large_new_files 2>/dev/null) || true
  [ -z "$large" ] || printf '%s\n' "$large" | sed 's/[][*?\\]/\\&/g; s|^|/|' >>$own/info/exclude
  add_forced_files 2>/dev/null || true
  # A file that cannot be read must not hide the others.
  status=0
  own_git add --all --ignore-errors . 2>$own/errors || status=$?
  if grep 'No space left' $own/errors >&2; then
    exit 1
  elif [ $status -gt 1 ]; then
    large=$(printf '%s\n' "$large" "$(add_one_by_one 2>/dev/null)" | grep .) || true
  fi
  tree=$(own_git write-tree)
  kind=worktree
  [ "$folder" != "$work_copy" ] || kind=work-copy
  printf '%s\0' "$kind" "$folder" "$commit" "$committed" "$tree" "$large" "$(ignored_files 2>/dev/null || true)"
done

branches() {
  git --git-dir="$2" for-each-ref --format='%(objectname) %(tree) %(refname:lstrip=2)' refs/heads 2>/dev/null |
    while read -r commit tree branch; do
      printf '%s\0' "$1" "$branch" "$commit" "$tree" "$tree" '' ''
    done || true
}
branches branch /repo/.git
branches pushed "$origin"
