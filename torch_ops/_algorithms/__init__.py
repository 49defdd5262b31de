"""What the methods do, written once against the functions of `_columns.rows`."""
