"""What predicts from a raw table: fitted learners, calibrators, the blend and the decision rule."""
