"""A graph attention layer, with its edges as lists and, for comparison, as an index."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from torch_ops import Ragged, pool


class GraphAttention(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, features)
        self.as_source = nn.Parameter(torch.randn(features) / features**0.5)
        self.as_target = nn.Parameter(torch.randn(features) / features**0.5)

    def forward(self, nodes: Tensor, neighbours: Ragged) -> Tensor:
        """`neighbours` lists, for each node, the sources of the edges that point to it."""
        h = self.linear(nodes)
        scores = functional.leaky_relu((h @ self.as_source)[neighbours] + h @ self.as_target)
        return pool(h, neighbours, weights=scores.softmax())

    def with_index_add(self, nodes: Tensor, source: Tensor, target: Tensor) -> Tensor:
        h = self.linear(nodes)
        scores = functional.leaky_relu((h @ self.as_source)[source] + (h @ self.as_target)[target])
        peaks = h.new_full((len(h),), -torch.inf).scatter_reduce(0, target, scores.detach(), "amax")
        shares = (scores - peaks[target]).exp()
        shares = shares / h.new_zeros(len(h)).index_add_(0, target, shares)[target]
        return torch.zeros_like(h).index_add_(0, target, h[source] * shares[:, None])


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    nodes = torch.randn(1000, 16, device=device)
    source, target = torch.randint(len(nodes), (2, 5000), device=device)
    neighbours = Ragged.from_index(source, target, len(nodes))  # once for the graph
    layer = GraphAttention(16).to(device)
    difference = layer(nodes, neighbours) - layer.with_index_add(nodes, source, target)
    print(f"largest difference: {difference.abs().max().item():.1e}")


if __name__ == "__main__":
    main()
