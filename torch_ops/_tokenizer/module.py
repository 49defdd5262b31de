"""A subword tokenizer as a module."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import torch
from torch import Tensor

from .._algorithms.inner_axes import as_integer
from .._interop.conform import dense_as_lists
from .._interop.host import moved
from .._interop.module_state import OwnState, StateEntry
from .._interop.optional import optional_module
from .._interop.python_lists import keys_from_list
from .._interop.untraced import untraced
from .._methods.nested import Ragged
from .._methods.strings import Strings
from . import calls
from .state import KEYS, State, checked_state, empty_state
from .tables import state_of

Texts: TypeAlias = Strings | Ragged | Sequence[Any]

_FILE, _CONFIG = "tokenizer.json", "tokenizer_config.json"


class Tokenizer(OwnState):
    """Cuts texts into the subword tokens of a tokenizer.json, exactly as tokenizers 0.23 does.

    A text that spells a special token raises an error until `split_special_tokens` is set: True
    keeps it text, and False makes it that token. `Tokenizer()` is empty, and ready for
    `load_state_dict`. Its tensors are plain attributes, which no cast or averaging touches.
    """

    _STATE_NAME = "Tokenizer"
    _STATE_KEYS = KEYS

    def __init__(self, *, split_special_tokens: bool | None = None) -> None:
        super().__init__()
        self.split_special_tokens = split_special_tokens
        self._device = torch.get_default_device()
        self._tables: State | None = None

    @classmethod
    def from_file(
        cls, path: str | os.PathLike[str], *, split_special_tokens: bool | None = None
    ) -> Tokenizer:
        """Reads a tokenizer.json. A part that is not supported raises an error that names it."""
        return cls(split_special_tokens=split_special_tokens)._read(Path(path), None)

    @classmethod
    def from_pretrained(
        cls, name: str, *, revision: str | None = None, split_special_tokens: bool | None = None
    ) -> Tokenizer:
        """Reads the tokenizer.json in a folder, or a model's from Hugging Face's hub.

        Of a tokenizer_config.json beside it, only `pad_token` and `truncation_side` count.
        """
        folder = Path(name)
        if not folder.is_dir():
            hub = optional_module("huggingface_hub")
            folder = Path(hub.hf_hub_download(name, _FILE, revision=revision)).parent
            with contextlib.suppress(hub.errors.EntryNotFoundError):
                hub.hf_hub_download(name, _CONFIG, revision=revision)
        config = folder / _CONFIG if (folder / _CONFIG).exists() else None
        return cls(split_special_tokens=split_special_tokens)._read(folder / _FILE, config)

    @overload
    def forward(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        capacity: int,
        check: Literal[False],
    ) -> tuple[Ragged, Tensor]: ...
    @overload
    def forward(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        capacity: int | None = None,
        check: bool = True,
    ) -> Ragged: ...
    def forward(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        capacity: int | None = None,
        check: bool = True,
    ) -> Ragged | tuple[Ragged, Tensor]:
        """A list of int64 ids for each text, or each pair. It is missing if a text is.

        `max_length` counts the special tokens too, and cuts the longer text of a pair first. A
        `capacity` counts the tokens of all texts.
        """
        return self._encode(texts, pairs, add_special_tokens, max_length, False, capacity, check)

    if TYPE_CHECKING:  # nn.Module's own is untyped
        __call__ = forward

    @overload
    def encode(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        capacity: int,
        check: Literal[False],
    ) -> tuple[Ragged, Tensor]: ...
    @overload
    def encode(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        capacity: int | None = None,
        check: bool = True,
    ) -> Ragged: ...
    def encode(
        self,
        texts: Texts,
        pairs: Texts | None = None,
        *,
        add_special_tokens: bool = True,
        max_length: int | None = None,
        capacity: int | None = None,
        check: bool = True,
    ) -> Ragged | tuple[Ragged, Tensor]:
        """The same tokens, as records of `id`, `type_id`, `start` and `stop`.

        The last two count code points of the token's own text, and are 0 for a token around it.
        """
        return self._encode(texts, pairs, add_special_tokens, max_length, True, capacity, check)

    def decode(
        self, ids: Ragged | Tensor | Sequence[Any], skip_special_tokens: bool = True
    ) -> Strings | Ragged:
        """A text for each innermost list, or each row of a matrix. Ids of no token are skipped."""
        if isinstance(ids, (list, tuple)):
            if any(isinstance(own, int) for own in ids):
                raise TypeError("decode takes a list of integers for each text, as in [ids]")
            ids = Ragged.from_list(ids, device=self.device)
        if isinstance(ids, Tensor) and ids.dim() == 2:
            ids = dense_as_lists(ids)  # type: ignore[assignment]
        return calls.decode(self._loaded(), self._numbers, ids, skip_special_tokens)  # type: ignore[arg-type]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the state, for `load_state_dict(torch.load(path))` or C++'s `Tokenizer::load`."""
        torch.save(self._loaded().to(torch.device("cpu"))._asdict(), path)

    @property
    def pad_id(self) -> int | None:
        """The id of the `pad_token`, else of the file's padding, else of a token such as [PAD]."""
        self._loaded()
        return None if self._numbers.pad_id < 0 else self._numbers.pad_id

    @property
    def device(self) -> torch.device:
        """The device of the tables. On the meta device they wait on the host."""
        return self._device if self._tables is None else self._tables.table.device

    def __len__(self) -> int:
        """The number of tokens, with the added ones."""
        return 0 if self._tables is None else self._numbers.size

    def extra_repr(self) -> str:
        """What `repr` shows."""
        return f"{len(self)} tokens, split_special_tokens={self.split_special_tokens}"

    @untraced
    def _read(self, path: Path, config: Path | None) -> Tokenizer:
        saved, settings = path.read_bytes(), b"{}" if config is None else config.read_bytes()
        try:
            with torch.device("cpu"):
                self._restore(state_of(saved, settings))
        except ValueError as error:
            raise ValueError(f"cannot read the tokenizer {path}: {error}") from None
        return self

    def _loaded(self) -> State:
        if self._tables is None:
            raise RuntimeError("this Tokenizer is empty: use from_file, or load_state_dict")
        return self._tables

    def _column(self, texts: Texts) -> Any:
        if isinstance(texts, (str, bytes)):
            raise TypeError("a Tokenizer takes a column of texts, so put one text into a list")
        if isinstance(texts, (list, tuple)) and any(type(text) is tuple for text in texts):
            raise TypeError("a Tokenizer takes pairs as two columns, as in tok(firsts, seconds)")
        return (
            moved(keys_from_list(texts), self.device) if isinstance(texts, (list, tuple)) else texts
        )

    def _encode(
        self,
        texts: Texts,
        pairs: Texts | None,
        add_special_tokens: bool,
        max_length: int | None,
        spans: bool,
        capacity: int | None,
        check: bool,
    ) -> Any:
        table = self._loaded().table
        # transformers gives 10**30 as the length of a model with no limit.
        most = None if max_length is None else min(as_integer(max_length, "max_length"), 2**62)
        options = calls.Options(
            add_special_tokens, most, self.split_special_tokens, spans, capacity, check
        )
        seconds = None if pairs is None else self._column(pairs)
        return calls.encode(table, self._numbers, self._column(texts), seconds, options)

    def _restore(self, state: State | None) -> None:
        if state is not None:
            self._numbers = calls.Numbers.of(state)
        self._move(state, self.device)

    def _move(self, state: State | None, device: torch.device) -> None:
        self._device = torch.device("cpu") if device.type == "meta" else device
        self._tables = None if state is None else state.to(self._device)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Tokenizer:
        # `fn` only shows where tensors go: a cast, or `to_empty`, would destroy the tables.
        self._move(self._tables, fn(torch.zeros(1, dtype=torch.uint8, device=self.device)).device)
        return super()._apply(fn, recurse)

    table, settings, layout, pair_layout, spellings, spelling_offsets, kinds, summary = map(
        StateEntry, KEYS
    )

    def _state(self) -> dict[str, Tensor]:
        tables = empty_state(self.device) if self._tables is None else self._tables
        return {key: part.clone() for key, part in tables._asdict().items()}

    def _load_state(self, state: Mapping[str, Any], assign: bool) -> None:
        self._restore(checked_state(state))
