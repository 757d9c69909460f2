"""What applies a fitted model to a raw table. It imports nothing that trains."""
