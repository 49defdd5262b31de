"""Generates one kernel for each chain of operators on one set of lists.

`regions` finds the chains in a graph, `lift` turns each into a `program`, `emit` writes that as
C++, and `build` compiles it. `prepare` first mends what would break a chain in training.
"""
