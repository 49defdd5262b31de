"""Lets a container stand between a tensor's square brackets."""

from __future__ import annotations

import ctypes

_SQ_ITEM = 44  # the slot's number in the stable ABI
_get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)(
    ("PyType_GetSlot", ctypes.pythonapi)
)


class TensorIndex:
    """Clears the C slot `sq_item` of each subclass, which Python fills if there is `__getitem__`.

    `tensor[key]` takes a short sequence of tensors for a tuple of indices, before it asks for
    `__torch_function__`, and torch has no switch for that. Subscripts use another slot, and Python
    has no way to fill only that one. The slot is found by its value, so nothing is assumed of the
    layout of a type.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        function = _get_slot(cls, _SQ_ITEM)
        if function is not None:
            size = type.__basicsize__ // ctypes.sizeof(ctypes.c_void_p)
            words = (ctypes.c_void_p * size).from_address(id(cls))
            (place,) = (place for place, word in enumerate(words) if word == function)
            words[place] = None
