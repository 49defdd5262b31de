"""Subword tokenizers: reading a tokenizer.json into tables, and the module that holds them."""
