"""A model: a feature recipe and a stack of dense layers."""

import math
import os
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import real_array, require_positive
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError
from pqdcore.features.labels import FIFTEEN
from pqdcore.features.recipe import Recipe
from pqdcore.model import storage
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.network import Layer, check_stack, forward

MAX_WINDOW_VALUES = 1 << 24

_BLOCK_VALUES = 1 << 19  # Samples taken through features and layers at a time.


@dataclass(frozen=True, eq=False)
class Model:
    """Classifies windows of `shape`, sampled at `fs` on a system of `frequency` hertz.

    The last layer gives a score for each of `labels`, then the log-odds of each of `components`.

    Attributes
    ----------
    labels
        What `predict` chooses from.
    components
        What `grades` grades.
    shape
        Of one window: (samples,) or (channels, samples).
    fs
        The sample rate, in hertz.
    frequency
        The nominal power frequency, in hertz.
    recipe
        The features. A model from `from_estimator` has None, and no layers.
    layers
        The dense layers, in order.
    about
        How it was trained.
    input_spec
        How recordings are to feed it. Without one, it takes the bundled model's windows and components.
    """

    labels: tuple[str, ...]
    components: tuple[str, ...]
    shape: tuple[int, ...]
    fs: float
    frequency: float
    recipe: Recipe = field(repr=False)
    layers: tuple[Layer, ...] = field(repr=False)
    about: dict[str, Any] = field(default_factory=dict, repr=False)
    input_spec: InputSpec | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        # As plain floats, since JSON cannot hold NumPy's.
        object.__setattr__(self, "fs", require_positive("the model's sample rate", self.fs))
        object.__setattr__(self, "frequency", require_positive("the model's frequency", self.frequency))
        check_stack(self.layers)
        if not self.labels or not all(isinstance(name, str) for name in self.labels + self.components):
            raise PQDError("the labels and components must be text")
        if not all(isinstance(size, int) for size in self.shape):
            raise PQDError(f"the window's shape is {self.shape}; give whole numbers")
        if len(self.shape) not in (1, 2) or min(self.shape) < 1 or math.prod(self.shape) > MAX_WINDOW_VALUES:
            raise PQDError(
                f"windows of shape {self.shape} are out of range; the most is {MAX_WINDOW_VALUES:,} values"
            )
        if self.input_spec and len(self.input_spec.inputs) != math.prod(self.shape[:-1]):
            raise PQDError("the input specification does not fit the windows")
        widths = self.recipe(np.zeros((0, *self.shape))).shape[1], len(self.labels) + len(self.components)
        if widths != (self.layers[0].inputs, self.layers[-1].outputs):
            raise PQDError("the layers do not fit the features and the labels")

    def predict(
        self, windows: ArrayLike, workers: int = 1, *, nominal: float | None = None
    ) -> NDArray[np.str_]:
        """The most likely label of each window.

        `nominal` is the RMS of healthy voltage in the windows, if their unit is not that of training.
        Without it, a trained model refuses voltages that are plainly in another unit.

        Parameters
        ----------
        windows : array of (n, *shape)
            At the model's samples a cycle. `pqdcore.classify` takes any rate and length.
        workers : int
            Threads.
        nominal : float, optional
            In the windows' unit.
        """
        return self._labels(self._outputs(self._in_own_unit(windows, nominal), workers))

    def grades(
        self, windows: ArrayLike, workers: int = 1, *, nominal: float | None = None
    ) -> NDArray[np.float64]:
        """(n, components): how likely each component is, from 0 to 1, whatever else is present.

        Parameters
        ----------
        windows : array of (n, *shape)
            At the model's samples a cycle.
        workers : int
            Threads.
        nominal : float, optional
            The RMS of healthy voltage, in the windows' unit, if that is not the unit of training.
        """
        return self._grades(self._outputs(self._in_own_unit(windows, nominal), workers))

    def classify(
        self, windows: ArrayLike, workers: int = 1, *, nominal: float | None = None
    ) -> tuple[NDArray[np.str_], NDArray[np.float64]]:
        """`predict` and `grades`, for the cost of one.

        Parameters
        ----------
        windows : array of (n, *shape)
            At the model's samples a cycle.
        workers : int
            Threads.
        nominal : float, optional
            The RMS of healthy voltage, in the windows' unit, if that is not the unit of training.
        """
        return self.classify_as_given(self._in_own_unit(windows, nominal), workers)

    def grades_as_given(self, windows: ArrayLike, workers: int) -> NDArray[np.float64]:
        """`grades`, for windows that are known to be in the unit of training, dead or live.

        Parameters
        ----------
        windows : array of (n, *shape)
            At the model's samples a cycle.
        workers : int
            Threads.
        """
        return self._grades(self._outputs(windows, workers))

    def classify_as_given(
        self, windows: ArrayLike, workers: int
    ) -> tuple[NDArray[np.str_], NDArray[np.float64]]:
        """`classify`, for windows that are known to be in the unit of training, dead or live.

        Parameters
        ----------
        windows : array of (n, *shape)
            At the model's samples a cycle.
        workers : int
            Threads.
        """
        outputs = self._outputs(windows, workers)
        return self._labels(outputs), self._grades(outputs)

    def checked(self, windows: ArrayLike) -> NDArray[Any]:
        """The windows as (n, *shape).

        Parameters
        ----------
        windows : array
            The axis of a lone window, or of a lone channel, is optional.
        """
        rows, length = real_array(windows, "windows"), math.prod(self.shape)
        fitting = [(length,), (1, length)] if length == self.shape[-1] else [self.shape]
        if rows.shape not in fitting and rows.shape[1:] not in fitting:
            sizes = ", ".join(map(str, self.shape))
            raise PQDError(
                f"the windows have shape {rows.shape}; this model takes (n, {sizes}) "
                f"at {self.fs / self.frequency:g} samples a cycle. For other rates and lengths, "
                "use pqdcore.classify(windows, fs=...)"
            )
        return rows.reshape(-1, *self.shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `load_model` opens.

        Parameters
        ----------
        path : str or path
            By custom it ends in .pqm.
        """
        plain = ("labels", "components", "shape", "fs", "frequency", "about")
        header = {name: getattr(self, name) for name in plain}
        header |= {"recipe": asdict(self.recipe), "activations": [layer.activation for layer in self.layers]}
        if self.input_spec:
            header["intake"] = asdict(self.input_spec)
        arrays: storage.Arrays = {}
        for number, layer in enumerate(self.layers):
            arrays |= {f"weights{number}": layer.weights, f"bias{number}": layer.bias}
        storage.write(path, header, arrays)

    def _in_own_unit(self, windows: ArrayLike, nominal: float | None) -> NDArray[Any]:
        rows = self.checked(windows)
        # With no input spec, only the 15 classes imply a unit. The bundled model has a label for a wrong one.
        if nominal is None and not self.input_spec and set(self.labels) != set(FIFTEEN):
            return rows
        spec = self.input_spec or InputSpec()
        by_channel = rows.reshape(len(rows), len(spec.inputs), self.shape[-1])
        return spec.in_own_unit(by_channel, nominal, self.fs / self.frequency).reshape(rows.shape)

    def _labels(self, outputs: NDArray[np.float64]) -> NDArray[np.str_]:
        best: NDArray[np.intp] = outputs[:, : len(self.labels)].argmax(axis=1)
        return np.array(self.labels)[best]

    def _grades(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return 0.5 + 0.5 * np.tanh(outputs[:, len(self.labels) :] / 2)

    def _outputs(self, windows: ArrayLike, workers: int) -> NDArray[np.float64]:
        rows = self.checked(windows)
        out = np.empty((len(rows), self.layers[-1].outputs))

        def run(part: slice) -> None:
            try:
                out[part] = forward(self.layers, self.recipe(rows[part]))
            except PQDError:
                finite = np.isfinite(rows[part]).reshape(len(out[part]), -1).all(axis=1)
                if finite.all():
                    raise
                raise PQDError(
                    f"window {part.start + finite.argmin()} holds NaN or infinity; remove or repair it"
                ) from None

        run_blocks(run, len(rows), block=_BLOCK_VALUES // math.prod(self.shape), workers=workers)
        return out
