#!/usr/bin/env bash
# Comes before survey.sh. An ignore pattern such as `lib/` also hides source that an agent writes, so ignored files
# are work unless an install or a build makes them.
# shellcheck disable=SC2154 # survey.sh sets $own and $base.

# Dependencies, caches and leavings, at any depth.
never_work=('.*' node_modules bower_components vendor venv site-packages __pycache__ '*.egg-info' tmp temp)

# is_imported FOLDER: whether a changed file names one of the files in it.
is_imported() {
  local name=${1##*/} file
  for file in "$1"/*; do
    file=${file##*/}
    printf '%s\n' "$name/${file%%.*}" "$name.${file%%.*}"
  done >"$own/imports"
  own_git diff --cached --unified=0 "$base" -- . ':!*.json' ':!*.md' | grep '^+' | grep -Ff "$own/imports" >/dev/null
}

# is_made PATH: whether an ignored file or folder is the output of a tool.
is_made() {
  local path=${1%/} parent name file ending
  parent=$(dirname -- "$path") name=${path##*/}
  if [ ! -d "$path" ]; then
    for ending in ts tsx mts cts coffee pyx proto scss; do
      [ "$name" = "${name%%.*}.$ending" ] || [ ! -e "$parent/${name%%.*}.$ending" ] || return 0
    done
    return 1
  fi
  [ ! -e "$path/CACHEDIR.TAG" ] && [ ! -e "$path/pyvenv.cfg" ] || return 0
  # Most builds write beside a project's manifest. Elsewhere, `lib` and `build` are ordinary names.
  [[ $parent == . || -e $parent/package.json || $name == @(dist|_build|htmlcov) ]] ||
    compgen -G "$parent/*.toml" >/dev/null || return 1
  if grep -qsiE "(out-?dir|outfile|output|dest| -[do] )\W{0,6}$name\b" \
    "$parent"/{package.json,tsconfig*.json,*.config.*,Makefile}; then
    return 0
  fi
  for file in "$path"/*; do
    file=${file##*/}
    [ "$name" = src ] || ! compgen -G "$parent/src/${file%%.*}.*" >/dev/null || return 0
  done
  [[ $name == @(dist|build|_build|out|target|coverage|htmlcov|site) ]] && ! is_imported "$path"
}

# Prints the ignored new files of the current folder that may be work, one a line.
ignored_files() {
  local root pattern roots=()
  while IFS= read -r -d '' root && [ ${#roots[@]} -lt 200 ]; do
    for pattern in "${never_work[@]}"; do
      # shellcheck disable=SC2053
      [[ /$root/ != */$pattern/* ]] || continue 2
    done
    # Git also lists a folder that is not ignored itself, if all that it holds is.
    [[ $root != */ ]] || own_git check-ignore --quiet --no-index -- "./${root%/}" || continue
    is_made "$root" || roots+=(":(literal)$root")
  done < <(own_git ls-files -z --others --ignored --exclude-standard --directory)
  [ ${#roots[@]} -eq 0 ] ||
    own_git -c core.quotePath=false ls-files --others --exclude-from="$own/info/exclude" \
      "${never_work[@]/#/--exclude=}" -- "${roots[@]}" | head -n 2000
}
