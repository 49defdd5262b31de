"""Published tokenizers on real text, from a Python list to one tensor of ids."""

import itertools
from functools import partial

import numpy as np
import torch
from torch import Tensor

from torch_ops import Strings, Tokenizer, from_arrow

from .data import REAL_TEXTS, real_texts
from .measure import CALL_ALLOWANCE, Bench, Call, host_time

MODELS = {
    "WordPiece": "google-bert/bert-base-uncased",
    "BPE": "openai-community/gpt2",
    "Unigram": "google-t5/t5-small",
}
GB_PER_S = {"WordPiece": (25, 10), "BPE": (20, 6), "Unigram": (5, 2)}  # on a GPU, by file
LEAD = {"WordPiece": 2, "BPE": 1, "Unigram": 1}  # over the peer, on one CPU thread
LEAD_FROM_ARROW = {"WordPiece": 15, "BPE": 15}  # on a GPU, in English


def _peer(path: str, texts: list[str], expected: Tensor) -> Call:
    import tokenizers

    if not tokenizers.__version__.startswith("1."):
        raise ImportError(f"it has version {tokenizers.__version__}; see benchmarks/README.md")
    compiled = tokenizers.Tokenizer.from_file(path).compile()

    def call() -> Tensor:
        encodings = compiled.encode_batch(texts, padding=None, truncation=None)
        ids = itertools.chain.from_iterable(encoding.ids for encoding in encodings)
        return torch.from_numpy(np.fromiter(ids, np.int64)).to(expected.device)

    if not torch.equal(call(), expected):
        raise AssertionError("its ids differ")
    return call


def _rows(bench: Bench, name: str, shape: str, texts: list[str]) -> None:
    from huggingface_hub import hf_hub_download

    path = hf_hub_download(MODELS[name], "tokenizer.json")
    tok = Tokenizer.from_file(path, split_special_tokens=False).to(bench.device)
    column = Strings.from_list(texts, device=bench.device)
    size, ids = len(column.data), tok(column)
    peers = {"tokenizers 1.0": partial(_peer, path, texts, ids.content)}
    if bench.on_gpu:
        copies = max(int(2**28 * bench.scale) // size, 1)
        many = column[torch.arange(column.rows, device=bench.device).repeat(copies)].compact()
        micros = bench.wall_time(partial(tok, many))
        wanted = GB_PER_S[name][list(REAL_TEXTS).index(shape)]
        speed = size * copies / micros
        others = {peer: time * copies for peer, time in bench.time_peers(peers, host_time).items()}
        met = micros <= size * copies / (1000 * wanted) + CALL_ALLOWANCE
        target = f"≥ {wanted} GB/s"
        bench.record(name, shape, micros, target=target, met=met, peers=others, mb_per_s=speed)
        if shape == "English" and name in LEAD_FROM_ARROW:
            array = many.to_arrow()
            micros = bench.wall_time(lambda: tok(from_arrow(array, device=bench.device)))
            bench.against_peers(f"{name}, from Arrow", shape, micros, others, LEAD_FROM_ARROW[name])
    else:
        times, others = bench.time_in_turn(peers, ours=partial(tok, texts))
        bench.against_peers(name, shape, times["ours"], others, LEAD[name])
    bench.record(f"{name}, spans", shape, bench.wall_time(partial(tok.encode, column)))
    bench.record(f"{name}, decode", shape, bench.wall_time(partial(tok.decode, ids)))
    if shape == "English":
        _hard_rows(bench, name, tok, texts, bench.wall_time(partial(tok, column)) / size)


def _hard_rows(bench: Bench, name: str, tok: Tokenizer, texts: list[str], per_byte: float) -> None:
    micros = bench.latency(partial(tok, texts[:32]))
    bench.record(name, "32 texts", micros, target="≤ 300", met=micros <= 300)
    joined = " ".join(texts)
    size = int((1e8 if bench.on_gpu else 1e7) * bench.scale)
    letters = "".join(filter(str.isalpha, joined))[: int(1e6 * bench.scale)]
    document = (joined * (size // len(joined) + 1))[:size]
    for shape, text, most in (("one document", document, 3), ("no space", letters, 20)):
        column = Strings.from_list([text], device=bench.device)
        micros, usual = bench.wall_time(partial(tok, column)), per_byte * len(column.data)
        target = f"≤ {most} x the time per byte"
        bench.record(name, shape, micros, target=target, met=micros <= most * usual, usual_us=usual)


def run(bench: Bench) -> None:
    for name, shape in itertools.product(MODELS, REAL_TEXTS):
        if bench.wants(name, shape) and (texts := real_texts(shape)):
            _rows(bench, name, shape, texts)
