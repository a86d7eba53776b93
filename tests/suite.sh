# shellcheck shell=bash
# Sourced by each tests/*/run. ctest names its build directory; without that, a suite builds and uses build/.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Called with the suite's arguments, once it has installed its tools. With --setup-only, the suite ends here.
start_suite() {
  [[ ${1:-} != --setup-only ]] || exit 0
  [[ -n ${MORPHLINT_BUILD_DIRECTORY:-} ]] || "$root/scripts/build" all
  export MORPHLINT_BUILD_DIRECTORY=${MORPHLINT_BUILD_DIRECTORY:-$root/build}
  export MORPHLINT=${MORPHLINT:-$MORPHLINT_BUILD_DIRECTORY/morphlint}
}
