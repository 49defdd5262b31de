"""The benchmark. `python -m benchmarks --help` lists its options; docs/performance.md its method."""
