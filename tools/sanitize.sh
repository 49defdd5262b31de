#!/usr/bin/env bash
# Runs the fuzz tests under sanitizers; `make sanitize` calls it.
#   cpu   AddressSanitizer and UBSan, on a build of its own (the default)
#   gpu   compute-sanitizer's memcheck, racecheck and initcheck, on the current build
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

if [[ ${1:-cpu} == gpu ]]; then
  # Without the caching allocator, each tensor is an allocation whose edges the tool can see.
  under() {
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$1" --error-exitcode 1 \
      "$python" -m pytest -q -m gpu "${@:2}"
  }
  under memcheck tests/python/*/test_*fuzz.py
  under racecheck tests/python/*/test_*fuzz.py
  # Only with valid offsets: unchecked bad ones may leave scratch memory unwritten, and then read it.
  under initcheck tests/python/text/test_text_fuzz.py \
    tests/python/operators/test_every_operator.py::test_gpu_agrees_with_cpu
  exit
fi

package=build/sanitize/package
TORCH_OPS_CUDA=0 CMAKE_ARGS="-DTORCH_OPS_SANITIZE=ON ${CMAKE_ARGS:-}" \
  "$python" setup.py -q build_py --build-lib "$package" \
  build_ext --build-lib "$package" --build-temp build/sanitize/objects
# Python is not instrumented, so the runtime must be loaded first, and the C++ one for exceptions.
compiler=${CXX:-g++}
LD_PRELOAD="$($compiler -print-file-name=libasan.so) $($compiler -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:protect_shadow_gap=0 UBSAN_OPTIONS=print_stacktrace=1 \
  "$python" -m pytest -q --capture=sys -m "not gpu" -o pythonpath="$package tests/python" \
  tests/python/{operators,text}/test_*fuzz.py
