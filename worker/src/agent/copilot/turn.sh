# shellcheck shell=bash disable=SC2154
# One turn. $1 is the text of expand.cjs, or empty for a prompt with no command, and $2 the session's id. The rest
# is Copilot and its options, of which the first $3 also list its skills.
expand=$1 log=~/.copilot/session-state/$2/events.jsonl lister=("${@:4:$3}")
shift 3
if [ -n "$expand" ]; then
  prompt=$("${1%/*}/node" -e "$expand" -- "${lister[@]}" skill list --json) || exit
  exec <<<"$prompt"
fi
if [[ ${lister[*]} != *--plugin-dir* ]]; then
  exec "$@"
fi
# Copilot prints nothing about a plugin's hooks, and its log has how each ended.
logged=$(grep -sc "" "$log")
"$@"
status=$?
tail -n "+$((logged + 1))" "$log" | grep '^{"type":"hook\.end"'
exit "$status"
