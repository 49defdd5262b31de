#!/usr/bin/env bash
# Runs clang-tidy on one translation unit of a build; `make lint` calls it.
#   tools/tidy.sh BUILD_FOLDER SOURCE
set -euo pipefail
build=$1 source=$2

if [[ $source != */Unity/* ]]; then
  exec clang-tidy --quiet -p "$build" "$source"
fi

# A unity source includes its files, but clang reports unused constants, inline functions and
# using-declarations only in the main file. So the files are pasted into one, and each finding is
# given its own file and line back.
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
pasted=$scratch/pasted.cxx
mapfile -t files < <(sed -n 's/^#include "\(.*\)"$/\1/p' "$source")
cat "${files[@]}" > "$pasted"
commands=$(< "$build/compile_commands.json")
echo "${commands//"$source"/"$pasted"}" > "$scratch/compile_commands.json"
clang-tidy --quiet --config-file="$(dirname "$0")/../.clang-tidy" -p "$scratch" "$pasted" |
  awk -F: -v OFS=: -v pasted="$pasted" '
    !findings { file[NR] = FILENAME; line[NR] = FNR; next }
    $1 == pasted { $1 = file[$2]; $2 = line[$2] }
    { print }' "${files[@]}" findings=1 -
