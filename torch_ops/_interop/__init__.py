"""To and from other libraries' formats. Those that are optional are imported when first needed."""
