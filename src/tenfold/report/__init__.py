"""A summary in, text or a page out. Nothing here computes a statistic."""
