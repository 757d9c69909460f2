"""AdaBoost."""

from scipy.special import expit, softmax
from sklearn.ensemble import AdaBoostClassifier

from tenfold.arrays import Array, Matrix


class AdaBoost(AdaBoostClassifier):
    """scikit-learn's AdaBoost, with the probabilities that its exponential loss implies."""

    def predict_proba(self, X: Matrix) -> Array:
        """scikit-learn divides the vote by its total weight, which leaves every row near equal shares."""
        classes = len(self.classes_)
        votes = self.decision_function(X) * self.estimator_weights_.sum() * (classes - 1) / classes
        return expit(votes[:, None] * [-1, 1]) if classes == 2 else softmax(votes, axis=1)
