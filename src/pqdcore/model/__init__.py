"""Trained classifiers, frozen. Using one needs neither scikit-learn nor SciPy."""

from pqdcore.model.frozen import Model, as_model, load_model

__all__ = ["Model", "as_model", "load_model"]
