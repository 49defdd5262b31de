"""A small transformer encoder on lists of tokens, with no padding anywhere.

Its parameters have the names of `torch.nn.TransformerEncoderLayer`'s, so it loads their state.
"""

import torch
from torch import nn
from torch.nn import functional

from torch_ops import Ragged, attention


class SelfAttention(nn.Module):
    def __init__(self, features: int, heads: int, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.in_proj_weight = nn.Parameter(torch.randn(3 * features, features) / features**0.5)
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * features))
        self.out_proj = nn.Linear(features, features)

    def forward(self, x: Ragged) -> Ragged:
        projected = functional.linear(x, self.in_proj_weight, self.in_proj_bias)
        q, k, v = projected.unflatten(-1, (3, self.heads, -1)).unbind(-3)
        return self.out_proj(attention(q, k, v, causal=self.causal).flatten(-2))


class EncoderLayer(nn.Module):
    def __init__(self, features: int, heads: int, hidden: int, causal: bool = False) -> None:
        super().__init__()
        self.self_attn = SelfAttention(features, heads, causal)
        self.linear1, self.linear2 = nn.Linear(features, hidden), nn.Linear(hidden, features)
        self.norm1, self.norm2 = nn.LayerNorm(features), nn.LayerNorm(features)

    def forward(self, x: Ragged) -> Ragged:
        x = self.norm1(x + self.self_attn(x))
        return self.norm2(x + self.linear2(functional.gelu(self.linear1(x))))


class Encoder(nn.Module):
    """From lists of token ids to a vector for each token."""

    def __init__(
        self, tokens: int, features: int, heads: int, depth: int, causal: bool = False
    ) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(tokens, features), nn.Embedding(512, features)
        self.layers = nn.Sequential(
            *[EncoderLayer(features, heads, 4 * features, causal) for _ in range(depth)]
        )

    def forward(self, ids: Ragged) -> Ragged:
        return self.layers(self.words(ids) + self.places(ids.local_index()))


def main() -> None:
    """Learns to name the next token of sequences that count upwards."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    model = nn.Sequential(Encoder(20, 32, heads=4, depth=2, causal=True), nn.Linear(32, 20))
    optimizer = torch.optim.AdamW(model.to(device).parameters(), 1e-2)
    ids = Ragged.from_list([list(range(first, 2 * first)) for first in range(10)], device=device)
    for step in range(31):
        loss = functional.cross_entropy(model(ids[:, :-1]), ids[:, 1:])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
