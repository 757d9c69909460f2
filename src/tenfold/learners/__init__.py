"""The learners that can be named, and the estimators that scikit-learn lacks."""
