# shellcheck shell=bash disable=SC2154 # The import sets $script before this.
set -e
case_folder=$(mktemp -d)
cp -a .scaffold/. "$case_folder"
git rm -rq .scaffold
git commit -q --amend --allow-empty --no-edit
git reflog expire --expire=now --all
git gc -q --prune=now
before=$(git rev-parse HEAD; git ls-files --stage)
bash "$case_folder/$script"
if [ "$before" != "$(git rev-parse HEAD; git ls-files --stage)" ] && [ -n "$(git status --porcelain)" ]; then
  echo "$script uses git and leaves uncommitted changes, and every run starts from a clean work copy" >&2
  exit 1
fi
git add --all
git diff --cached --quiet || git -c core.hooksPath=/dev/null commit -q -m 'Add the project'
