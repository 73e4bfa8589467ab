"""From a name, a file or a fitted classifier to a `Model`."""

import os
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from pqdcore.errors import PQDError
from pqdcore.features.recipe import Recipe
from pqdcore.model import storage
from pqdcore.model.estimator import Classifier, from_estimator
from pqdcore.model.frozen import Model
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.network import Layer

BUNDLED = Path(__file__).with_name("bundled.pqm")
SHIPPED = ("dwt-pso-helm", "ambiguity-mlp")  # The published methods, trained; each is NAME.pqm beside it.

ModelLike = Model | Classifier | str | os.PathLike[str] | None


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a saved model, or one that comes with pqdcore.

    Parameters
    ----------
    path
        A model file, or the name of a published method: "dwt-pso-helm" or "ambiguity-mlp". By default, the
        bundled model. A file that has such a name is opened in its place.

    Examples
    --------
    >>> load_model("ambiguity-mlp").shape
    (1280,)
    """
    if path is None:
        return _installed(BUNDLED)
    if path in SHIPPED and not Path(path).is_file():
        return _installed(BUNDLED.with_name(f"{path}.pqm"))
    if isinstance(path, str) and (meant := get_close_matches(path, SHIPPED, 1)) and not Path(path).exists():
        raise PQDError(f"cannot open the model {path}: no such file; check the path, or give {meant[0]}")
    return _load(Path(path))


def as_model(model: ModelLike) -> Model:
    """What a `model=` option stands for: a Model, a fitted classifier, or what `load_model` takes."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str | os.PathLike | None):
        return load_model(model)
    return from_estimator(model)


@cache
def _installed(path: Path) -> Model:
    return _load(path)


def _load(path: Path) -> Model:
    header, arrays = storage.read(path)
    try:
        layers = [
            Layer(arrays[f"weights{number}"], arrays[f"bias{number}"], activation)
            for number, activation in enumerate(header["activations"])
        ]
        labels, components, shape = (tuple(header[name]) for name in ("labels", "components", "shape"))
        recipe = Recipe(**header["recipe"])
        fs, frequency, about = header["fs"], header["frequency"], header["about"]
        input_spec = InputSpec.from_dict(header["intake"]) if "intake" in header else None
        return Model(labels, components, shape, fs, frequency, recipe, tuple(layers), about, input_spec)
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise storage.damaged(path, error) from error
