"""Two models from raw texts to sentence embeddings, each exported as one program.

    python docs/examples/embeddings.py [--static] [--package model.pt2]

`MiniLM` is the whole encoder, with no padding. `Static` averages its table of tokens, so the
tokenizer is nearly all the work. docs/examples/cpp/embed.cpp serves either package.
"""

import argparse
from collections.abc import Sequence

import torch
from attention import EncoderLayer
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

import torch_ops
from torch_ops import Strings, Tokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
FEATURES, HEADS, LAYERS, LONGEST, EPSILON = 384, 12, 6, 256, 1e-12
LAYER_NAMES = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}
TEXTS = ["A cat sits on the mat.", "The kitten is lying on a rug.", "Interest rates rose again."]


def saved_weights() -> dict[str, Tensor]:
    return load_file(hf_hub_download(NAME, "model.safetensors"))


def encoder_layer(saved: dict[str, Tensor], prefix: str) -> EncoderLayer:
    state = {}
    for kind in ("weight", "bias"):
        parts = [saved[f"{prefix}.attention.self.{x}.{kind}"] for x in ("query", "key", "value")]
        state[f"self_attn.in_proj_{kind}"] = torch.cat(parts)
        state |= {f"{a}.{kind}": saved[f"{prefix}.{b}.{kind}"] for a, b in LAYER_NAMES.items()}
    layer = EncoderLayer(FEATURES, HEADS, 4 * FEATURES)
    layer.norm1.eps = layer.norm2.eps = EPSILON
    layer.load_state_dict(state)
    return layer


class MiniLM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        saved = saved_weights()
        self.tokenizer = Tokenizer.from_pretrained(NAME, split_special_tokens=True)
        self.words = nn.Embedding.from_pretrained(saved["embeddings.word_embeddings.weight"])
        self.places = nn.Embedding.from_pretrained(
            saved["embeddings.position_embeddings.weight"]
            + saved["embeddings.token_type_embeddings.weight"][0]
        )
        self.norm = nn.LayerNorm(FEATURES, EPSILON)
        self.norm.load_state_dict(
            {x: saved[f"embeddings.LayerNorm.{x}"] for x in ("weight", "bias")}
        )
        self.layers = nn.Sequential(
            *[encoder_layer(saved, f"encoder.layer.{number}") for number in range(LAYERS)]
        )

    def forward(self, texts: Strings) -> Tensor:
        ids = self.tokenizer(texts, max_length=LONGEST)
        tokens = self.layers(self.norm(self.words(ids) + self.places(ids.local_index())))
        return functional.normalize(tokens.mean(1), dim=-1)


class Static(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = Tokenizer.from_pretrained(NAME, split_special_tokens=True)
        self.table = nn.Parameter(saved_weights()["embeddings.word_embeddings.weight"])

    def forward(self, texts: Strings) -> Tensor:
        ids = self.tokenizer(texts, add_special_tokens=False)
        return functional.normalize(torch_ops.pool(self.table, ids, "mean"), dim=-1)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--static", action="store_true")
    parser.add_argument("--package", help="also compile the program into this file, and serve that")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args(arguments)

    model = (Static() if options.static else MiniLM()).to(options.device).requires_grad_(False)
    texts = Strings.from_list(TEXTS, device=options.device)
    program = torch_ops.export(model.eval(), texts)
    embed = program.module()
    if options.package:
        torch._inductor.aoti_compile_and_package(program, package_path=options.package)
        embed = torch._inductor.aoti_load_package(options.package)
    vectors = embed(texts)
    for text, similarity in zip(TEXTS, vectors @ vectors[0], strict=True):
        print(f"{similarity:5.2f}  {text}")


if __name__ == "__main__":
    main()
