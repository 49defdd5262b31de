"""The benchmark. `python -m benchmarks --help` lists options; README.md the method."""
