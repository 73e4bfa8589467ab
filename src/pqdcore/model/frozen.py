"""A `Model`, and the ways to get one: from its file, by its name, or from a fitted classifier.

A model is a feature recipe and a stack of dense layers. Its file is a zip of model.json and .npy arrays.
The file holds no code, and every member has a CRC. Nothing here imports scikit-learn.
"""

import io
import json
import math
import os
import zipfile
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import real_array, require_positive
from pqdcore._utils.display import Section, Shown, counted
from pqdcore._utils.files import replacing
from pqdcore._utils.parallel import run_blocks
from pqdcore.errors import PQDError, some
from pqdcore.features.labels import FIFTEEN, WINDOW_CYCLES, components_of, normal_labels
from pqdcore.features.recipe import Recipe
from pqdcore.model.input_spec import Input, InputSpec
from pqdcore.model.network import Layer, check_stack, forward, logistic

MAX_WINDOW_VALUES = 1 << 24

FILE_FORMAT = "pqdcore-model"
FILE_VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30

BUNDLED = Path(__file__).with_name("bundled.pqm")
# These are the published methods, trained. Each is NAME.pqm, beside the bundled model.
SHIPPED = ("dwt-pso-helm", "ambiguity-mlp")

EVEN_GRADE = 0.5  # A component with this grade is as likely present as not.
LEAST_PROBABILITY = 1e-12  # This keeps the log-odds finite.
FEWEST_ASSUMED_SAMPLES_PER_CYCLE = 16  # A row with fewer is likelier to be features than a window.

_BLOCK_VALUES = 1 << 19  # So many samples go through the features and the layers at a time.
_Arrays = dict[str, NDArray[np.floating[Any]]]


@dataclass(frozen=True, eq=False, repr=False)
class Model(Shown):
    """A trained classifier of windows. `load_model`, `train` and `from_estimator` each give one.

    Its methods take windows of `shape`, at its own samples a cycle. `pqdcore.classify` takes any others.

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
        The dense layers, in order. The last gives a score for each of `labels`, then the log-odds of each of
        `components`.
    about
        How it was trained. Any "notes" say what training left out or assumed.
    input_spec
        The channels, levels and normal labels of its training data. `analyze` needs them to cut like windows
        from a recording. It is None for a model with the bundled model's windows and components.
    grade_threshold
        A component with a higher grade is present: `pqdcore.classify` names it, and `analyze` measures it.
    """

    labels: tuple[str, ...]
    components: tuple[str, ...]
    shape: tuple[int, ...]
    fs: float
    frequency: float
    recipe: Recipe
    layers: tuple[Layer, ...]
    about: dict[str, Any] = field(default_factory=dict)
    input_spec: InputSpec | None = None
    grade_threshold: float = EVEN_GRADE

    def __post_init__(self) -> None:
        # These become plain floats, since JSON cannot hold NumPy's.
        object.__setattr__(self, "fs", require_positive("the model's sample rate", self.fs))
        object.__setattr__(self, "frequency", require_positive("the model's frequency", self.frequency))
        object.__setattr__(self, "grade_threshold", float(self.grade_threshold))
        if not 0 < self.grade_threshold < 1:
            raise PQDError(f"the grade threshold is {self.grade_threshold}; give a grade between 0 and 1")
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
        inputs = self.recipe(np.zeros((0, *self.shape))).shape[1]
        outputs = len(self.labels) + len(self.components)
        if inputs != self.layers[0].inputs or outputs != self.layers[-1].outputs:
            raise PQDError("the layers do not fit the features and the labels")

    @property
    def samples_per_cycle(self) -> float:
        """The samples in one nominal cycle of a window."""
        return self.fs / self.frequency

    def predict(
        self, windows: ArrayLike, workers: int = 1, *, nominal: float | None = None
    ) -> NDArray[np.str_]:
        """The most likely label of each window.

        Parameters
        ----------
        windows : array of (n, *shape)
            At the model's samples a cycle. `pqdcore.classify` takes any rate and length.
        workers : int
            Threads.
        nominal : float, optional
            The RMS of healthy voltage, in the windows' unit, if that is not the unit of training. Without it,
            a trained model refuses voltages over 3 times, or under a twentieth of, those of training.
        """
        return self._labels(self._outputs(self._in_own_unit(windows, nominal), workers))

    def grades(
        self, windows: ArrayLike, workers: int = 1, *, nominal: float | None = None
    ) -> NDArray[np.float64]:
        """How likely each of `components` is in each window, from 0 to 1, as (n, components).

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
        """The pair (labels, grades), as `predict` and `grades` give them, for the cost of one.

        `pqdcore.classify` is another function: it takes any rate and length, and returns only labels.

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
        """`grades`, for windows that are known to be in the unit of training, dead or live."""
        return self._grades(self._outputs(windows, workers))

    def classify_as_given(
        self, windows: ArrayLike, workers: int
    ) -> tuple[NDArray[np.str_], NDArray[np.float64]]:
        """`classify`, for windows that are known to be in the unit of training, dead or live."""
        outputs = self._outputs(windows, workers)
        return self._labels(outputs), self._grades(outputs)

    def _checked(self, windows: ArrayLike) -> NDArray[Any]:
        """The windows as (n, *shape). The axis of a lone window, or of a lone channel, is optional."""
        rows = real_array(windows, "windows")
        length = math.prod(self.shape)
        fitting = [(length,), (1, length)] if length == self.shape[-1] else [self.shape]
        if rows.shape not in fitting and rows.shape[1:] not in fitting:
            sizes = ", ".join(map(str, self.shape))
            raise PQDError(
                f"the windows have shape {rows.shape}; this model takes (n, {sizes}) "
                f"at {self.samples_per_cycle:g} samples a cycle. For other rates and lengths, "
                "use pqdcore.classify(windows, fs=...)"
            )
        return rows.reshape(-1, *self.shape)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file, which `load_model` opens.

        The same model always gives the same bytes. An old file is replaced only once the new one is complete.

        Parameters
        ----------
        path : str or path
            By custom it ends in .pqm.
        """
        plain = ("labels", "components", "shape", "fs", "frequency", "about")
        header = {name: getattr(self, name) for name in plain}
        header |= {"recipe": asdict(self.recipe), "activations": [layer.activation for layer in self.layers]}
        if self.grade_threshold != EVEN_GRADE:
            header["grade_threshold"] = self.grade_threshold
        if self.input_spec:
            header["intake"] = asdict(self.input_spec)
        arrays: _Arrays = {}
        for number, layer in enumerate(self.layers):
            arrays |= {f"weights{number}": layer.weights, f"bias{number}": layer.bias}
        _write_archive(path, header, arrays)

    def _headline(self) -> str:
        return f"Model with {counted(len(self.labels), 'label')}, for windows of shape {self.shape}"

    def _sections(self) -> list[Section]:
        facts = {
            "Rate": f"{self.fs:g} Hz, or {self.samples_per_cycle:g} samples a cycle",
            "Features": f"{self.layers[0].inputs} ({self.recipe.innermost.name})" if self.layers else None,
            "Layers": ", ".join(f"{layer.outputs} {layer.activation}" for layer in self.layers),
            "Labels": some(self.labels, 8),
            "Components": some(self.components, 8),
        }
        notes = self.about.get("notes", ())
        return [Section.of_facts(facts), Section.of("Notes", (), notes, lambda note: [note])]

    def _in_own_unit(self, windows: ArrayLike, nominal: float | None) -> NDArray[Any]:
        rows = self._checked(windows)
        # A model with no input spec is checked only if it has just the 15 classes, and so takes per unit.
        # The bundled model needs no check, because it labels a wrong unit "not_mains".
        if nominal is None and not self.input_spec and set(self.labels) != set(FIFTEEN):
            return rows
        spec = self.input_spec or InputSpec()
        by_channel = rows.reshape(len(rows), len(spec.inputs), self.shape[-1])
        return spec.in_own_unit(by_channel, nominal, self.samples_per_cycle).reshape(rows.shape)

    def _labels(self, outputs: NDArray[np.float64]) -> NDArray[np.str_]:
        best: NDArray[np.intp] = outputs[:, : len(self.labels)].argmax(axis=1)
        return np.array(self.labels)[best]

    def _grades(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return logistic(outputs[:, len(self.labels) :])

    def _outputs(self, windows: ArrayLike, workers: int) -> NDArray[np.float64]:
        rows = self._checked(windows)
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


def _write_archive(path: str | os.PathLike[str], header: dict[str, Any], arrays: _Arrays) -> None:
    """Write a model file. It holds no dates, so the same contents always give the same bytes."""
    members = {
        "model.json": json.dumps({"format": FILE_FORMAT, "version": FILE_VERSION} | header, indent=1).encode()
    }
    for name, array in arrays.items():
        buffer = io.BytesIO()
        np.lib.format.write_array(buffer, array, version=(1, 0))
        members[f"{name}.npy"] = buffer.getvalue()
    with replacing(path) as file, zipfile.ZipFile(file, "w") as zipped:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.create_system = 3  # This means Unix. By default, Windows would write other bytes.
            zipped.writestr(member, content)


def _read_archive(path: Path) -> tuple[dict[str, Any], _Arrays]:
    """The header and the arrays of the model file at `path`."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise PQDError(f"cannot open the model {path}: {error.strerror}; check the path") from error
    try:
        with file, zipfile.ZipFile(file) as zipped:
            if sum(member.file_size for member in zipped.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
            header = json.loads(zipped.read("model.json"))
            if header["format"] != FILE_FORMAT:
                raise ValueError("it is some other kind of file")
            newer = header["version"] > FILE_VERSION
            arrays = {}
            for name in zipped.namelist():
                if name.endswith(".npy") and not newer:
                    arrays[name.removesuffix(".npy")] = _array(zipped.read(name))
    except Exception as error:  # The unzipping and NumPy's header parser raise a dozen kinds.
        raise _damaged(path, error) from error
    if newer:
        raise PQDError(f"the model {path} has format version {header['version']}; upgrade pqdcore to open it")
    return header, arrays


def _damaged(path: Path, cause: Exception) -> PQDError:
    """The refusal of the file at `path`, naming the `cause`."""
    return PQDError(f"{path} is damaged or is no pqdcore model ({cause}); restore a copy, or train it again")


def _array(content: bytes) -> NDArray[np.floating[Any]]:
    """A view of the bytes, so that a header cannot ask for more memory than the file holds."""
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(buffer)
    if (
        dtype.kind != "f"
        or fortran_order
        or math.prod(shape) * dtype.itemsize != len(content) - buffer.tell()
    ):
        raise ValueError("an array does not match its header")
    return np.frombuffer(content, dtype, offset=buffer.tell()).reshape(shape)


@runtime_checkable
class Classifier(Protocol):
    """A scikit-learn classifier or pipeline."""

    def predict(self, windows: Any, /) -> Any:
        """A label for each of the `windows`."""


ModelLike = Model | Classifier | str | os.PathLike[str] | None


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Open a saved model, or one that comes with pqdcore.

    Parameters
    ----------
    path
        A model file, or the name of a published method: "dwt-pso-helm" or "ambiguity-mlp". By default, the
        bundled model. If a file in the current folder has one of those names, that file is opened.

    Examples
    --------
    >>> load_model("ambiguity-mlp").shape
    (1280,)
    """
    if path is None:
        return _installed(BUNDLED)
    if path in SHIPPED and not Path(path).is_file():
        return _installed(BUNDLED.with_name(f"{path}.pqm"))
    if isinstance(path, str) and not Path(path).exists():
        from difflib import get_close_matches

        if meant := get_close_matches(path, SHIPPED, 1):
            raise PQDError(f"cannot open the model {path}: no such file; check the path, or give {meant[0]}")
    return _load(Path(path))


def as_model(model: ModelLike) -> Model:
    """What a `model=` option stands for: a Model, a fitted classifier, or what `load_model` takes."""
    if isinstance(model, Model):
        return model
    if model is None or isinstance(model, str | os.PathLike):
        return load_model(model)
    return from_estimator(model)


def model_for(model: ModelLike, shape: tuple[int, ...]) -> tuple[Model, bool]:
    """`as_model`, and whether it was a bare classifier that was fitted on windows of this `shape`.

    Such a classifier knows neither its rate nor its unit, so it is shown the windows as they are.
    """
    if isinstance(model, Classifier) and not isinstance(model, Model):
        own = _fitted_shape(model)
        # Of windows with channels, scikit-learn itself records only the number of channels.
        fits = own in ((), shape) or (len(shape) == 2 and own == shape[:1])
        if shape and fits:
            return from_estimator(model, shape=shape), True
    return as_model(model), False


@cache
def _installed(path: Path) -> Model:
    return _load(path)


def _load(path: Path) -> Model:
    header, arrays = _read_archive(path)
    try:
        layers = [
            Layer(arrays[f"weights{number}"], arrays[f"bias{number}"], activation)
            for number, activation in enumerate(header["activations"])
        ]
        return Model(
            labels=tuple(header["labels"]),
            components=tuple(header["components"]),
            shape=tuple(header["shape"]),
            fs=header["fs"],
            frequency=header["frequency"],
            recipe=Recipe(**header["recipe"]),
            layers=tuple(layers),
            about=header["about"],
            input_spec=InputSpec.from_dict(header["intake"]) if "intake" in header else None,
            grade_threshold=header.get("grade_threshold", EVEN_GRADE),
        )
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise _damaged(path, error) from error


@dataclass(frozen=True, eq=False, repr=False)
class _EstimatorModel(Model):
    """A model that calls a scikit-learn `estimator`, and has no layers. `from_estimator` makes one."""

    estimator: Any = field(default=None, repr=False)

    def __post_init__(self) -> None:
        require_positive("the sample rate", self.fs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """This is refused, since a model file holds no code."""
        raise PQDError("a scikit-learn classifier does not fit in a model file; save it with joblib or skops")

    def _outputs(self, windows: ArrayLike, workers: int) -> NDArray[np.float64]:
        rows = self._checked(windows)
        if not len(rows):
            return np.empty((0, len(self.labels) + len(self.components)))
        chosen = np.asarray(self.estimator.predict(rows)).reshape(-1, 1) == self.estimator.classes_
        shares = self.estimator.predict_proba(rows) if hasattr(self.estimator, "predict_proba") else chosen
        parts = [[name in components_of(label) for name in self.components] for label in self.labels]
        grades = np.clip(shares @ np.array(parts, float), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        return np.hstack([chosen, np.log(grades / (1 - grades))])


def from_estimator(
    estimator: Classifier,
    *,
    fs: float | None = None,
    frequency: float = 50.0,
    nominal: float | None = None,
    normal: str | int | None = None,
    shape: tuple[int, ...] | None = None,
) -> Model:
    """Make a `Model` of a fitted scikit-learn classifier, by describing the windows that it was fitted on.

    A classifier that is given straight to `model=` gets the defaults below. The exception is `classify` or
    `evaluate` on windows of the fitted shape, which are passed on as they are.

    Parameters
    ----------
    estimator : fitted classifier
        Its `predict` takes windows of voltage, not features. It gives one label for each.
    fs : float, optional
        The windows' sample rate, in hertz. By default a window is taken to last ten cycles.
    frequency : float
        Their power frequency, in hertz.
    nominal : float, optional
        The RMS of healthy voltage in them. By default the nominal peak is 1.
    normal : str or int, optional
        The class that means no disturbance, unless it is named "normal", "healthy", "clean", "ok" or "none".
    shape : tuple of int, optional
        (samples,) or (channels, samples). By default the estimator tells it.

    Returns
    -------
    Model
        Its grades come from `predict_proba`, or else are 0 and 1. It cannot be saved.
    """
    classes = np.array(getattr(estimator, "classes_", None), object)
    if classes.ndim != 1:
        raise PQDError(
            f"the {type(estimator).__name__} is no fitted classifier with one label a window; fit one first"
        )
    labels = tuple(_text(name) for name in classes.tolist())
    calm = normal_labels(labels, None if normal is None else _text(normal))
    assumed = not shape and fs is None
    shape = shape or _fitted_shape(estimator)
    if not shape:
        raise PQDError("the classifier does not tell its windows' shape; use from_estimator with shape=")
    if assumed and shape[-1] < WINDOW_CYCLES * FEWEST_ASSUMED_SAMPLES_PER_CYCLE:
        raise PQDError(
            f"the classifier takes only {shape[-1]} values; if they are features, put their transformer "
            "before it in a pipeline, and if they are samples, use from_estimator with fs="
        )
    frequency = require_positive("the frequency", frequency)
    if fs is None:
        fs = frequency * shape[-1] / WINDOW_CYCLES
    peak = 1.0 if nominal is None else math.sqrt(2) * require_positive("the nominal voltage", nominal)
    spec = InputSpec((Input("", True, peak, peak),) * math.prod(shape[:-1]), calm)
    components = tuple(sorted({part for name in labels if name not in calm for part in components_of(name)}))
    about = {"method": type(estimator).__name__}
    no_recipe: Any = None
    return _EstimatorModel(
        labels, components, tuple(shape), fs, frequency, no_recipe, (), about, spec, estimator=estimator
    )


def _fitted_shape(estimator: Any) -> tuple[int, ...]:
    """The shape of one window, as the first step that saw the windows recorded it. Empty if none did."""
    if hasattr(estimator, "window_shape_"):
        return tuple(estimator.window_shape_)
    inner = [estimator.best_estimator_] if hasattr(estimator, "best_estimator_") else []
    inner += [step for _, step in getattr(estimator, "steps", ()) if step not in (None, "passthrough")]
    if inner:
        return _fitted_shape(inner[0])
    if hasattr(estimator, "estimator_"):
        shape = _fitted_shape(estimator.estimator_)
        if len(shape) == 2:
            return shape
    return (int(estimator.n_features_in_),) if hasattr(estimator, "n_features_in_") else ()


def _text(name: object) -> str:
    """A class as a label. The class 1.0 is the label "1", as it is in `train`."""
    if isinstance(name, float) and name.is_integer():
        return str(int(name))
    return str(name).strip()
