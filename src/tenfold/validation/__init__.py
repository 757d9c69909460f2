"""Splitting rows for training and testing."""
