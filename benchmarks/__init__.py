"""The benchmark. `python -m benchmarks --help` lists options; docs/performance.md the method."""
