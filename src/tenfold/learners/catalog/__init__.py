"""The learners that can be named. Each builder imports its library late, to keep start-up short.

The costs are rough seconds on a typical core. They order the fits and gate the slow ones, by shape alone.
"""

from tenfold.learners.catalog import ensembles, linear, readable, smooth

BASELINE = "baseline"
BLEND = "blend"

_ALL = (*readable.LEARNERS, *linear.LEARNERS, *smooth.LEARNERS, *ensembles.LEARNERS)
LEARNERS = {learner.name: learner for learner in sorted(_ALL, key=lambda learner: learner.simplicity)}
