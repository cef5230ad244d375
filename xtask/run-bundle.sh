#!/usr/bin/env bash
# Runs the bundled test programs and the example, and fails if there is no GPU.
# With arguments, runs them under each named compute-sanitizer tool (memcheck, racecheck, initcheck).
set -u
here=$(cd "$(dirname "$0")" && pwd)
export BROADLEAF_REQUIRE_CUDA=1 BROADLEAF_COMMAND="$here/broadleaf"
failed=0
for program in "$here"/tests/*; do
    [ $# -eq 0 ] && { "$program" --quiet || failed=1; }
    # The command's tests use the GPU only in child processes.
    [ "$(basename "$program")" = command ] && continue
    for tool in "$@"; do
        BROADLEAF_SANITIZING=1 compute-sanitizer --tool "$tool" --error-exitcode 1 "$program" --quiet ::cuda --skip mutat || failed=1
    done
done
[ $# -eq 0 ] && { "$here/sph" cuda || failed=1; }
for tool in "$@"; do
    BROADLEAF_SANITIZING=1 compute-sanitizer --tool "$tool" --error-exitcode 1 "$here/sph" cuda || failed=1
done
exit $failed
