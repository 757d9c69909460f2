"""Splitting rows, and running fits on those splits: here, in worker processes or on a cluster."""
