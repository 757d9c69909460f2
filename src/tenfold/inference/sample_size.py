"""How many rows it takes to judge a model, and to fit one."""

import math

ROWS_TO_JUDGE = 10  # of fewer, no drift, subgroup or change in a score is judged
ROWS_TO_CLEAR = 100  # in fewer a change may be found, but finding none says little

# The criteria of Riley and others (2019, 2020), for two classes.
SHRINKAGE = 0.9
OPTIMISM = 0.05  # in Nagelkerke's R squared
MARGIN = 0.05  # of the estimated prevalence
LEAST_STRENGTH = 0.15  # of the largest possible R squared, which they advise where nothing is known


def rows_needed(terms: int, prevalence: float, log_loss: float) -> tuple[int, int]:
    """By the two criteria against overfitting, and by all three."""
    guessing = -prevalence * math.log(prevalence) - (1 - prevalence) * math.log(1 - prevalence)
    largest = 1 - math.exp(-2 * guessing)
    explained = max(1 - math.exp(2 * (log_loss - guessing)), LEAST_STRENGTH * largest)  # Cox and Snell's
    shrinkages = SHRINKAGE, explained / (explained + OPTIMISM * largest)
    needed = max(terms / ((each - 1) * math.log(1 - explained / each)) for each in shrinkages)
    return math.ceil(needed), math.ceil(max(needed, (1.96 / MARGIN) ** 2 * prevalence * (1 - prevalence)))
