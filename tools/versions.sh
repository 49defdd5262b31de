#!/usr/bin/env bash
# Runs the CPU tests at both ends of the declared versions; `make test-versions` calls it.
#   oldest   each requirement of pyproject.toml at its lower bound
#   newest   the newest releases that install
# Give one of those to run only that. Further arguments go to pytest. Each end has its own
# environment and its own copy of the sources under build/versions, since a build serves one torch.
set -euo pipefail
cd "$(dirname "$0")/.."

ends=(oldest newest)
if [[ ${1:-} == oldest || ${1:-} == newest ]]; then
  ends=("$1")
  shift
fi

for end in "${ends[@]}"; do
  folder=$PWD/build/versions/$end
  mkdir -p "$folder/source"
  if [[ $end == oldest ]]; then
    mapfile -t wanted < <(sed -n '/^dependencies/,/^\[tool/p' pyproject.toml |
      grep -oE '[a-z]+>=[0-9.]+' | sed 's/>=/==/' | sort -u)
    wanted+=("numpy==2.0.*")  # of their time: old releases of Awkward fail on the newest
  else
    wanted=(--upgrade torch)
  fi
  [[ -d $folder/venv ]] || python3 -m venv "$folder/venv"
  "$folder/venv/bin/python" -m pip install --quiet --no-compile "${wanted[@]}" -r requirements-dev.txt
  "$folder/venv/bin/python" -m pip list 2>/dev/null | grep -E '^(torch|pyarrow|pandas|awkward|numpy) '

  # Times are kept, so that a second run rebuilds only what has changed.
  find "$folder/source" -mindepth 1 -maxdepth 1 ! -name build -exec rm -r {} +
  git ls-files -z --cached --others --exclude-standard |
    tar --null --files-from=- --ignore-failed-read --create | tar --extract -C "$folder/source"
  make -C "$folder/source" test CUDA=0 PYTHON="$folder/venv/bin/python" ARGS="${*@Q}"
done
