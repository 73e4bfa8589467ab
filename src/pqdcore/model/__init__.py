"""Trained classifiers, frozen. Using one needs neither scikit-learn nor SciPy."""

from pqdcore.model.estimator import from_estimator
from pqdcore.model.frozen import Model
from pqdcore.model.loading import ModelLike, as_model, load_model

__all__ = ["Model", "ModelLike", "as_model", "from_estimator", "load_model"]
