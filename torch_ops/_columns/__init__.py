"""The kinds of column, each of which knows its own rows, and the functions that take any kind."""
