"""Compiles generated C++, with NVRTC or with the host compiler, and keeps the result on disk."""

from __future__ import annotations

import ctypes
import functools
import hashlib
import os
import platform
import subprocess
import tempfile
from pathlib import Path

import torch
from torch._inductor.cpp_builder import get_cpp_compiler, is_gcc
from torch._inductor.runtime.cache_dir_utils import cache_dir

# Without contraction, a value that two passes compute is the same in both.
_HOST_OPTIONS = (
    "-std=c++17 -O3 -march=native -shared -fPIC -s -fwrapv -fno-math-errno -fno-trapping-math "
    "-ffp-contract=off -fno-strict-aliasing"
)
_NVRTC_OPTIONS = "--std=c++17 --fmad=false --device-as-default-execution-space -w"
# GCC 12 vectorizes neighbouring loads wrongly once it has moved them under a condition.
_GCC_OPTIONS = "-fno-tree-sink"


class BuildError(RuntimeError):
    pass


@functools.cache
def _runtime() -> str:
    folder = Path(__file__).with_name("runtime")
    return "".join(
        (folder / f"{name}.h").read_text() for name in ("numbers", "reducers", "tuples", "schedule")
    )


@functools.cache
def host_features() -> str:
    """What `-march=native` depends on."""
    lines = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    return " ".join(
        [platform.machine(), *(x for x in lines if x.startswith(("flags", "Features")))]
    )


def _host_command() -> list[str]:
    return [get_cpp_compiler(), *_HOST_OPTIONS.split(), *_GCC_OPTIONS.split() * is_gcc()]


def _for_host(source: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "kernel.so")
        command = [*_host_command(), "-x", "c++", "-", "-o", str(library)]
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BuildError(done.stderr)
        return library.read_bytes()


def _for_gpu(source: str, architecture: str) -> bytes:
    # torch's CUDA wheels bring this library, and have loaded it.
    nvrtc = ctypes.CDLL(f"libnvrtc.so.{str(torch.version.cuda).partition('.')[0]}")
    program, size = ctypes.c_void_p(), ctypes.c_size_t()

    def fetched(name: str) -> bytes:
        getattr(nvrtc, f"nvrtcGet{name}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{name}")(program, buffer)
        return buffer.raw

    options = [x.encode() for x in (*_NVRTC_OPTIONS.split(), f"--gpu-architecture={architecture}")]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"fused.cu", 0, None, None)
    try:
        if nvrtc.nvrtcCompileProgram(
            program, len(options), (ctypes.c_char_p * len(options))(*options)
        ):
            raise BuildError(fetched("ProgramLog").decode())
        return fetched("CUBIN")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def _checksum(key: str, image: bytes) -> bytes:
    return hashlib.sha256(key.encode() + image).digest()


def build(program: str, architecture: str | None) -> bytes:
    """The machine code for a GPU such as "sm_90", or with None for this CPU."""
    source = _runtime() + program
    target = (
        (architecture, torch.version.cuda, _NVRTC_OPTIONS)
        if architecture
        else (host_features(), _host_command())
    )
    key = hashlib.sha256(repr((source, target)).encode()).hexdigest()
    entry = Path(cache_dir(), "torch_ops", key)
    stored = entry.read_bytes() if entry.exists() else b""
    checksum, image = stored[:32], stored[32:]
    if checksum != _checksum(key, image):
        image = _for_gpu(source, architecture) if architecture else _for_host(source)
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as file:
            file.write(_checksum(key, image) + image)
        os.replace(file.name, entry)
    return image
