"""What learns a model: one fit, the calibrators and the blend, and the decision rule."""
