"""A C++ program gets Python's results from what Python saved, and errors that name the input."""

import json

import torch
from support import run
from support.deployment import build_cpp
from support.tokenizing import SMALLEST, from_json
from torch import nn

import torch_ops
from torch_ops import Masked, Ragged, Record, Strings, Vocabulary, text

ERRORS = {
    "other keys": "this Vocabulary takes integers",
    "other file": "tokenizer.pt: it has no 'format'",
    "no file": "none.pt: it cannot be opened",
    "missing": "the model needs the input tags",
    "extra": "the model has no input more",
    "missing field": "the model needs the input user['age']",
    "other kind": "the model needs tags as Ragged, but it is Strings",
    "corrupt": "tags.content is corrupt",
    "no mask": "tags has missing rows, but the model's example had no mask",
    "bad offsets": "a Ragged is corrupt",
    "bad rows": "a Record['b'] must have 5 rows",
}


class Features(nn.Module):
    def __init__(self):
        super().__init__()
        self.vocab = Vocabulary(["a", "b"], null=-5, unknown_buckets=9).extend(["late"])
        self.tokenizer = from_json(SMALLEST, split_special_tokens=False)

    def forward(self, tags, *, user):
        codes = self.vocab(tags)
        return {
            "best": codes.max(axis=-1) + user["age"],
            "tokens": self.tokenizer.encode(user["text"]),
            "words": text.split(user["text"]),
        }


def test_vocabularies_tokenizers_and_a_package(device, tmp_path):
    model = Features().to(device)
    integers = Vocabulary(torch.tensor([-3, 7], dtype=torch.int16), unknown=2, device=device)
    for name, module in (("strings", model.vocab), ("integers", integers)):
        module.save(tmp_path / f"{name}.pt")
    model.tokenizer.save(tmp_path / "tokenizer.pt")
    tags = Ragged.from_list([["late", "b"], [], ["zz", None, "a"]], device=device)
    texts = Strings.from_list(["AB12 3,", "", "ab"], device=device)
    ages = torch.tensor([30, 40, 50], device=device)
    user = Record.from_fields({"age": Masked(ages, ages > 0), "text": texts})
    program = torch_ops.export(model, tags, {"user": user})
    torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "model.pt2"))

    serve = build_cpp("tests/cpp/serve", "serve", tmp_path / "build", torch_ops.cmake_prefix_path())
    lines = [line.split("\t") for line in run(serve, tmp_path, device).splitlines()]
    results = Record.from_fields(model(tags, user=user))
    expected = {
        "strings": model.vocab(tags),
        "integers": integers(Masked.from_list([7, 8, -3, None], device=device)),
        "tokens": model.tokenizer(texts),
        "spans": model.tokenizer.encode(texts, texts, max_length=3),
        "model": results,
        "view": results,
    }
    assert {name for name, _ in lines} == {*expected, *ERRORS}
    for name, printed in lines:
        if name in ERRORS:
            assert ERRORS[name] in printed
        else:
            assert json.loads(printed) == expected[name].tolist(), name
