"""Trained classifiers, frozen. Using one needs neither scikit-learn nor SciPy."""

from pqdcore.model.frozen import Model, ModelLike, as_model, from_estimator, load_model

__all__ = ["Model", "ModelLike", "as_model", "from_estimator", "load_model"]
