#!/usr/bin/env bash
# installed.sh mark|repo|home|written FOLDER...: tells what a pack's own commands have added since `mark`.
# The folders are those that the CLI keeps. `repo` and `home` print an archive of the skills, commands and
# subagents there, and `written` the other new files of the work copy.
set -euo pipefail
shopt -s globstar nullglob
export LC_ALL=C
what=$1
shift
folders=("$@")

texts() {
  local folder file
  for folder in "${folders[@]}"; do
    for file in "$folder"/skill{,s}/*/SKILL.md "$folder"/{command,agent}{,s}/**/*.md; do
      [ ! -f "$file" ] || printf '%s\0' "$file"
    done
  done | sort -z
}

changed_texts() {
  local file
  texts | comm -z -13 "$1" -
  texts | while IFS= read -r -d '' file; do
    [ ! "$file" -nt /harness/marked ] || printf '%s\0' "$file"
  done
}

archive() {
  changed_texts "$1" | sort -zu | tar -c --dereference --hard-dereference --null -T -
}

untracked() {
  local folder
  {
    git ls-files -z --others --exclude-standard -- . "${folders[@]/#/:(exclude)}"
    # Git may be told to ignore these, and they say how the CLI must be started.
    for folder in "${folders[@]}"; do
      [ ! -d "$folder" ] || find "$folder" -maxdepth 1 ! -type d -print0
    done
  } | sort -z
}

case $what in
  mark)
    texts >/harness/repo.texts
    (cd ~ && texts) >/harness/home.texts
    untracked >/harness/untracked
    touch /harness/marked
    # Until the file system's clock has moved on.
    sleep 0.02
    ;;
  repo) archive /harness/repo.texts ;;
  home) cd ~ && archive /harness/home.texts ;;
  written) untracked | comm -z -13 /harness/untracked - ;;
esac
