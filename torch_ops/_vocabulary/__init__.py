"""`Vocabulary`: the module, fitting, its stored format, and categoricals aligned with it."""
