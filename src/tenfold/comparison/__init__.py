"""The main job: `job.py` runs it, from a `Setup` to a `Run` and its model.

A model passes through four stages:

- `Candidate`: a learner and its settings. A `Trial` collects its fits while it races.
- `ModelSpec`: candidates, with the calibrators, blend and decision rule learned from their held-out scores.
- `ScoredModel`: a spec with its held-out predictions, which is one row of the leaderboard.
- `FittedModel`: the delivered spec after its final fit, stated as operations.
"""
