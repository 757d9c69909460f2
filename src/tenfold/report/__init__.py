"""A summary in, blocks out, drawn as terminal text or as a page. Nothing here computes a statistic."""
