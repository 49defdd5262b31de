"""The public classes and functions: signatures, types and docstrings over the algorithms.

A method that takes a `capacity` has two overloads, since `check=False` then adds to its result.
Each mixin is generic in the public types that it names, which keeps the imports free of cycles.
"""
