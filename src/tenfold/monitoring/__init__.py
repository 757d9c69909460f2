"""A fitted model on new rows: drift, and the test set."""
