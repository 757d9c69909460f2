"""Labelling a table with a model's help: which given labels to doubt, and which rows to label next."""
