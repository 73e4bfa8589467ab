"""Trained classifiers, frozen. Using one needs neither scikit-learn nor SciPy."""

from pqdcore.model.frozen import Model, load_model

__all__ = ["Model", "load_model"]
