"""Watching what operators allocate and touch."""

import ctypes
import mmap
import os

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class NewBytes(TorchDispatchMode):
    """The size of all that operators return, other than views."""

    total = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            self.total += sum(x.nbytes for x in tree_leaves(result) if isinstance(x, torch.Tensor))
        return result


ROUNDS = int(os.environ.get("TORCH_OPS_FUZZ_ROUNDS", "12"))


def beside_a_guard_page(part, at_end):
    """A copy that touches, at its start or its end, a page that cannot be read."""
    if part.numel() == 0:
        return part
    size = -(-part.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, size + 2 * mmap.PAGESIZE)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for guard in (address, address + mmap.PAGESIZE + size):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard), mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (size - part.nbytes if at_end else 0)
    return (
        torch.frombuffer(memory, dtype=part.dtype, count=part.numel(), offset=start)
        .view(part.shape)
        .copy_(part)
    )
