"""CUB as a peer. It has no Python binding here, so nvcc builds cub_peers.cu on first use."""

import ctypes
import hashlib
import subprocess
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from .data import Lists
from .measure import Call

SOURCE = Path(__file__).with_suffix(".cu")
BUILD = SOURCE.parents[1] / "build" / "peers"


def build(architecture: str) -> Path:
    digest = hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:12]
    library = BUILD / f"cub_{architecture}_{digest}.so"
    if not library.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        flags = ["-O3", "-std=c++17", f"-arch={architecture}", "-shared", "-Xcompiler=-fPIC"]
        subprocess.run(["nvcc", *flags, SOURCE, "-o", library], check=True)
    return library


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(build("sm_{}{}".format(*torch.cuda.get_device_capability()))))


def _prepared(name: str, data: Lists, bounds: Tensor, size: int) -> Call:
    """Its result and its scratch memory are allocated ahead, which ours are not."""
    function, out = getattr(_library(), name), data.values.new_empty(size)
    pointers = [ctypes.c_void_p(part.data_ptr()) for part in (data.values, out, bounds)]
    counts = [ctypes.c_int64(data.items), ctypes.c_int64(len(data.lengths))]
    needed = ctypes.c_size_t()

    def run(storage: Tensor | None) -> None:
        address = ctypes.c_void_p(None if storage is None else storage.data_ptr())
        stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
        if error := function(address, ctypes.byref(needed), *pointers, *counts, stream):
            raise RuntimeError(f"CUDA error {error}")

    run(None)
    storage = torch.empty(max(needed.value, 1), dtype=torch.uint8, device=out.device)
    return lambda: (run(storage), out, bounds)[1]


def segmented_sum(data: Lists) -> Call:
    return _prepared("segmented_sum", data, data.offsets, len(data.lengths))


def segmented_sort(data: Lists) -> Call:
    return _prepared("segmented_sort", data, data.offsets, data.items)


def sum_by_key(data: Lists) -> Call:
    """It gets a key per item for free."""
    return _prepared("sum_by_key", data, data.parents.int(), data.items)
