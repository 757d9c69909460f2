"""Readers, column kinds and the task: from a user's table to typed columns and coded labels."""
