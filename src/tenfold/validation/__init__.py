"""Splitting rows, fitting one candidate on one split, and running many such fits."""
