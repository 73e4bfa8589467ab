"""scikit-learn estimators. Importing this package imports scikit-learn; predicting does not need it."""

from pqdcore.learn.ambiguity import AmbiguityFeatures
from pqdcore.learn.classifiers import ELMClassifier, HELMClassifier

__all__ = ["AmbiguityFeatures", "ELMClassifier", "HELMClassifier"]
