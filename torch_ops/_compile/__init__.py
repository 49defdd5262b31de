"""What only matters under tracing."""
