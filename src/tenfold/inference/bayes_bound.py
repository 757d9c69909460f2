"""What real data can say about the Bayes error: how high it may be, never how low."""

from tenfold.inference.intervals import wilson


def bayes_error_upper_bound(error: float, rows: float) -> float:
    """From a model's held-out error on `rows` effective rows. No classifier beats the Bayes classifier.

    Wilson's upper limit on half the rows: the folds share training rows, and the model was picked as best.
    """
    return float(wilson(error, rows / 2)[1])
