"""The library's reducers and `softmax`, made of the states in `runtime/reducers.h`."""

from __future__ import annotations

import torch

from ..._library import ops
from .program import Program, Value, computed_as

NAMES = "sum prod mean var std logsumexp count count_nonzero any all min max ptp argmin argmax"
REDUCERS = {getattr(ops, name).default: name for name in NAMES.split()}

_PLAIN = {"sum": "Sum", "prod": "Product", "min": "Min", "max": "Max"}


class ListReducers:
    """Of one value per item. `present` is None where all items are."""

    def __init__(self, program: Program, item: Value, present: Value | None) -> None:
        self.program, self.item, self.present = program, item, present

    def _state(self, name: str, dtype: torch.dtype, *more: Value) -> Value:
        item = self.program.cast(self.item, computed_as(dtype))
        return self.program.reduce(name, item, self.present, *more)

    def _folded(self, name: str, dtype: torch.dtype) -> Value:
        return self.program.formula("{}.value", computed_as(dtype), self._state(name, dtype))

    def _counted(self, flags: Value | None) -> Value:
        if flags is None:
            return self.program.name("row.length")
        return ListReducers(self.program, flags, None)._folded("Sum", torch.int64)

    def found(self) -> Value:
        if self.present is None:
            return self.program.formula("{} > 0", torch.bool, self.program.name("row.length"))
        return ListReducers(self.program, self.present, None)._folded("Max", torch.bool)

    def result(self, name: str, dtype: torch.dtype, correction: float, on_gpu: bool) -> Value:
        program, wide = self.program, computed_as(dtype)
        if name in _PLAIN:
            return program.cast(self._folded(_PLAIN[name], dtype), dtype)
        if name in ("any", "all"):
            return self._folded("Max" if name == "any" else "Min", torch.bool)
        if name == "count":
            return self._counted(self.present)
        if name == "count_nonzero":
            return self._counted(program.both(self.present, program.cast(self.item, torch.bool)))
        if name == "mean":
            count = program.cast(self._counted(self.present), wide)
            return program.formula("mean_of({}, {})", dtype, self._folded("Sum", dtype), count)
        if name == "ptp":
            ends = (self._folded("Max", dtype), self._folded("Min", dtype))
            return program.where(self.found(), program.formula("{} - {}", dtype, *ends), 0)
        if name == "logsumexp":
            return program.formula(
                "{0}.peak + log({0}.sum)", dtype, self._state("Exponentials", dtype)
            )
        if name in ("var", "std"):
            # As in torch, a float32 `std` on the CPU is finite even where its square is not.
            state = self._state("Deviations", wide if on_gpu else torch.float64)
            code = "{}.variance({})" if name == "var" else "root({}.variance({}))"
            return program.formula(code, dtype, state, program.constant(correction, state.dtype))
        best = "ArgMax" if name == "argmax" else "ArgMin"
        state = self._state(best, self.item.dtype, program.position())
        return program.formula("{}.position", dtype, state)

    def softmax(self, dtype: torch.dtype, is_logarithm: bool) -> Value:
        program, wide = self.program, computed_as(dtype)
        state = self._state("Exponentials", dtype)
        of_list = "log({}.factor())" if is_logarithm else "{}.factor()"
        peak, scale = (program.formula(code, wide, state) for code in ("{}.peak", of_list))
        of_item = "({} - {}) + {}" if is_logarithm else "decay({} - {}) * {}"
        share = program.formula(of_item, dtype, program.cast(self.item, wide), peak, scale)
        return program.where(self.present, share, 0)

    def shared_among_ties(self, grad: Value, extreme: Value) -> Value:
        """The gradient of `min` and `max`, which is NaN where their result is."""
        program, wide = self.program, computed_as(grad.dtype)
        is_tie = program.formula("{} == {}", torch.bool, self.item, extreme)
        ties = ListReducers(program, is_tie, self.present)._folded("Sum", wide)
        share = program.formula("{} / greater({}, {})", wide, grad, ties, program.constant(1, wide))
        result = program.formula(
            "choose({0} != {0}, {0}, {1})", grad.dtype, extreme, program.where(is_tie, share, 0)
        )
        return program.where(self.present, result, 0)
