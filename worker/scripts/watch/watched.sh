#!/usr/bin/env bash
# watched.sh COMMAND: runs a suite's command with the watchers in its environment. Under the name of a
# program in bin/, it puts back what the command has overwritten of that environment, and runs the real program.
folder=/harness/watch
name=${0##*/}

add_watchers() {
  [[ ${NODE_OPTIONS-} == *"$folder"* ]] || export NODE_OPTIONS="--require $folder/node.cjs${NODE_OPTIONS:+ $NODE_OPTIONS}"
  # pytest finds the plugin by its entry point, and runs as usual where it does not.
  [[ ${PYTHONPATH-} == *"$folder"* ]] || export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$folder"
}

# run_tests TOOL PATTERN PROGRAM ARGUMENT...: go and cargo run other programs than tests in the same way.
run_tests() {
  local tool=$1 pattern=$2
  shift 2
  if [[ ${FLOW_BENCH_WATCH-} && $1 =~ $pattern && ! ${NEXTEST-} && " ${*:2}" != *" -"@(-list|test.list)* ]]; then
    exec /opt/flow-bench/bin/node "$folder/binary.cjs" "$tool" "$@"
  fi
  exec "$@"
}

case $name in
  watched.sh)
    mkdir -p "$folder/bin"
    ln -sf "$0" "$folder/go-test"
    ln -sf "$0" "$folder/cargo-test"
    for program in node python python3 pytest go; do
      ! command -v $program >/dev/null || ln -sf "$0" "$folder/bin/$program"
    done
    for target in {X86_64,AARCH64}_UNKNOWN_LINUX_{GNU,MUSL}; do
      export "CARGO_TARGET_${target}_RUNNER=$folder/cargo-test"
    done
    add_watchers
    FLOW_BENCH_WATCH=1 PATH=$folder/bin:$PATH exec bash -c "$1"
    ;;
  go-test) run_tests go '\.test' "$@" ;;
  cargo-test) run_tests cargo '-[0-9a-f]{16}$' "$@" ;;
  *)
    [[ ! ${FLOW_BENCH_WATCH-} ]] || add_watchers
    real=$(PATH=${PATH//"$folder/bin:"/} command -v "$name")
    [[ $name != go || ${1-} != test ]] || set -- test "-exec=$folder/go-test" "${@:2}"
    exec "$real" "$@"
    ;;
esac
