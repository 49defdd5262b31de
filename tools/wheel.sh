#!/usr/bin/env bash
# Builds one wheel into dist/, with a layer for each minor version of torch; `make wheel` calls it.
#   tools/wheel.sh [MINOR...]
# Only the headers and a few libraries of each torch are kept, under build/wheel.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
folder=build/wheel
(($#)) || set -- 2.11 2.12 2.13 2.14 2.15 2.16

torches=()
for minor in "$@"; do
  torch=$folder/torch-$minor
  if [[ ! -d $torch ]]; then
    rm -rf "$torch.part"
    "$python" -m pip install --quiet --no-deps --no-compile --no-cache-dir --target "$torch.part" "torch==$minor.0"
    find "$torch.part/torch/lib" -type f ! -name 'libc10*.so' ! -name libtorch_cpu.so -delete
    mkdir "$torch.part/kept"
    mv "$torch.part"/torch/{include,lib} "$torch.part/kept"
    mv "$torch.part/kept" "$torch"
    rm -r "$torch.part"
  fi
  torches+=("$torch")
done

rm -rf "$folder/untagged" "$folder/package"
TORCH_OPS_CUDA=${TORCH_OPS_CUDA:-1} TORCH_OPS_TORCHES=$(IFS=:; echo "${torches[*]}") \
  "$python" setup.py -q build --build-lib "$folder/package" --build-temp "$folder/objects" \
  bdist_wheel --skip-build --dist-dir "$folder/untagged"
# The tag is the oldest manylinux that has all the symbols in use. torch brings these libraries.
"$python" -m auditwheel repair --patcher none --wheel-dir dist \
  --exclude libtorch_cpu.so --exclude libc10.so --exclude 'libgomp.so.*' "$folder"/untagged/*.whl
