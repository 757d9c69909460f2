"""Looking at a table before any learner is fitted to it."""
