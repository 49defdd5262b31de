"""List lengths that meet the edges of tiles, warps and vectors."""

import random


def around(*edges):
    return [edge + step for edge in edges for step in (-1, 0, 1)]


def _mixed():
    rng = random.Random(1)
    return [rng.choice((0, 0, 1, 2, 5, 13, 40, 200, 1100)) for _ in range(600)]


SHAPES = {
    "every short length": list(range(140)),
    "many short lists": random.Random(2).choices(range(11), k=700),
    "edges": around(12, 32, 256, 512, 1024, 2048, 4096, 8190, 8192, 16384, 32768),
    "ends on tile edges": [8190, 8190, 0, 8188, 16383, 16383, 0, 16382, 4095, 4095],
    "runs of empty lists": [3, *[0] * 40_000, 9000, *[0] * 5000, 1, *[0] * 4096],
    "only empty lists": [0] * 20_000,
    "across many tiles": [5, 300_000, 0, 70_000, 2],
    "mixed": _mixed(),
}
