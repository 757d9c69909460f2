"""Judging predictions against the truth: those of a fitted model, or those made elsewhere."""
