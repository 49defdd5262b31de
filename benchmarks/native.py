"""Peers in C++ and CUDA. They have no Python binding here, so they are built on first use."""

import ctypes
import hashlib
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from .measure import Call

BUILD = Path(__file__).resolve().parents[1] / "build" / "peers"


def build(source: Path, architecture: str | None) -> Path:
    """For that GPU architecture, or with None for this machine's CPU."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()[:12]
    library = BUILD / f"{source.stem}_{architecture or 'cpu'}_{digest}.so"
    if not library.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        on_gpu = ["nvcc", f"-arch={architecture}", "-Xcompiler=-fPIC"]
        compiler = on_gpu if architecture else ["c++", "-x", "c++", "-fPIC", "-fno-math-errno"]
        flags = ["-O3", "-std=c++17", "-shared"]
        subprocess.run([*compiler, *flags, source, "-o", library], check=True)
    return library


@cache
def load(source: Path, on_gpu: bool) -> ctypes.CDLL:
    architecture = "sm_{}{}".format(*torch.cuda.get_device_capability()) if on_gpu else None
    return ctypes.CDLL(str(build(source, architecture)))


def address(tensor: Tensor | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if tensor is None else tensor.data_ptr())


def stream_of(tensor: Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(torch.cuda.current_stream().cuda_stream if tensor.is_cuda else None)


def check(error: int) -> None:
    if error:
        raise RuntimeError(f"CUDA error {error}")


def with_scratch(function: Any, *arguments: object, like: Tensor) -> Call:
    """A call of a function that follows CUB's protocol, with its scratch memory allocated ahead."""
    needed = ctypes.c_size_t()

    def run(storage: Tensor | None) -> None:
        check(function(address(storage), ctypes.byref(needed), *arguments, stream_of(like)))

    run(None)
    storage = like.new_empty(max(needed.value, 1), dtype=torch.uint8)
    return lambda: run(storage)
