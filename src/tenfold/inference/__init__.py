"""Intervals, tests, and the winner's estimate corrected for selection."""
