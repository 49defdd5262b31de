"""Self-attention within each list, through jagged nested tensors and so without padding."""

import torch
from torch import nn
from torch.nn import functional

from torch_ops import Ragged, from_nested


class SelfAttention(nn.Module):
    def __init__(self, features: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(features, 3 * features)
        self.merge = nn.Linear(features, features)

    def forward(self, tokens: Ragged) -> Ragged:
        """`tokens` has one level of lists of vectors, with nothing missing."""
        # One nested tensor is split in three, since torch combines only those that share offsets.
        parts = self.project(tokens).to_nested().chunk(3, dim=-1)
        by_head = [part.contiguous().unflatten(-1, (self.heads, -1)) for part in parts]
        mixed = functional.scaled_dot_product_attention(*[part.transpose(1, 2) for part in by_head])
        return self.merge(from_nested(mixed.transpose(1, 2).flatten(-2)))


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    counts = torch.tensor([3, 1, 5], device=device)
    tokens = Ragged.from_counts(torch.randn(9, 16, device=device), counts)
    result = tokens + SelfAttention(16, heads=2).to(device)(tokens)
    print(result.num(), result.mean(axis=1).shape)


if __name__ == "__main__":
    main()
