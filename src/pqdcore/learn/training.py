"""Training a model on a user's own labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pqdcore import synth
from pqdcore.errors import PQDError
from pqdcore.features.labels import METHODS, Method, normal_labels
from pqdcore.learn import ambiguity, general, wavelet
from pqdcore.learn.sources import Source, gather, is_folder
from pqdcore.learn.training_set import TrainingSet, check_classes, checked_names, find_input_spec, find_inputs
from pqdcore.model import Model

_FITS = {"helm": general.fit, "dwt-pso-helm": wavelet.fit, "ambiguity-mlp": ambiguity.fit}
_NO_NORMAL = (
    "no class has a name such as normal, so analyze takes each for a disturbance; "
    "if one is healthy, give it as normal= or --normal"
)


def train(
    windows: Source,
    labels: ArrayLike | None = None,
    *,
    fs: float | None = None,
    frequency: float | None = None,
    method: Method = "helm",
    seed: int = 0,
    groups: ArrayLike | None = None,
    channels: Sequence[str] | None = None,
    nominal: float | None = None,
    normal: str | int | None = None,
    cycles: float | None = None,
    augment: bool = False,
    workers: int = 1,
) -> Model:
    """Train a model on your own labels.

    Parameters
    ----------
    windows : array of (n, [channels,] samples), or labelled data
        Labelled data is a set from `synth`, a data frame, a table, an .npz or .mat file, or a folder.
    labels : array of (n,) or str, optional
        An array needs them. For labelled data, this may name the column or variable that holds them.
    fs : float, optional
        The sample rate, in hertz. It is needed unless the data gives it.
    frequency : float, optional
        The power frequency, in hertz. By default it is the data's, or 50 or 60 as the windows suggest.
    method : {"helm", "dwt-pso-helm", "ambiguity-mlp"}
        "helm" suits any windows. The others are the published wavelet and ambiguity methods.
    seed : int
        The same seed gives the same model, whatever `workers`.
    groups : array of (n,), optional
        The recording that each window came from, so that validation keeps a recording's windows together.
    channels : sequence of str, optional
        Names the windows' channels, or chooses a folder's.
    nominal : float, optional
        The RMS of healthy voltage, in the samples' unit. By default it is found from the data.
    normal : str or int, optional
        The label that means no disturbance. By default it is "normal", "healthy", "clean", "ok" or "none",
        in any letter case.
    cycles : float, optional
        The length of the windows cut from a folder, in cycles.
    augment : bool
        Whether to bring rare classes up to the size of the largest, with `synth.augment`.
    workers : int
        Threads.

    Returns
    -------
    Model
        Its labels are text: a model trained on 0, 1 and 2 predicts "0", "1" and "2". Printing it shows any
        notes on what was left out, or on the lack of a normal class.

    Notes
    -----
    From a folder of recordings, the phase voltages are scaled to per unit and brought to the lowest rate
    among them, or at most 256 samples a cycle. If most recordings last up to 20 cycles, a window is as long
    as they are. Otherwise it is ten cycles. Each recording gives up to eight windows, where it is most
    disturbed.
    """
    trainer = Trainer(method, seed, normal, augment, workers)
    data = gather(
        windows,
        labels,
        fs=fs,
        frequency=frequency,
        groups=groups,
        channels=channels,
        nominal=nominal,
        cycles=cycles,
    )
    require_learnable(data, is_folder(windows))
    return trainer.fit(data)


def require_learnable(data: TrainingSet, by_recording: bool) -> None:
    """Refuse `data` with too few classes or examples. With `by_recording`, an example is a recording."""
    if by_recording:
        check_classes(data.labels[np.unique(data.groups, return_index=True)[1]], "recording")
    else:
        check_classes(data.labels, "window")


@dataclass(frozen=True)
class Trainer:
    """A method and its options, which are as for `train`."""

    method: str
    seed: int
    normal: str | int | None
    augment: bool
    workers: int

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise PQDError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        if not isinstance(self.seed, int | Integral) or not 0 <= self.seed < 2**32:
            raise PQDError(f"the seed is {self.seed!r}; give a whole number from 0 to 2^32 - 1")

    def fit(self, data: TrainingSet) -> Model:
        """Train a model, and store in it what `analyze` needs to feed it from a recording."""
        seed = int(self.seed)
        chosen = None if self.normal is None else checked_names([self.normal], 1, "normal labels").item()
        normal = normal_labels(np.unique(data.labels).tolist(), chosen)
        inputs = find_inputs(data, normal)
        data = replace(data, peaks=tuple(channel.peak for channel in inputs), normal=normal)
        input_spec = find_input_spec(data, inputs, normal)
        about: dict[str, Any] = {
            "method": self.method,
            "training": f"{len(data.labels):,} windows",
            "seed": seed,
        }
        notes = list(data.notes)
        if not normal:
            notes.append(_NO_NORMAL)
        if notes:
            about["notes"] = notes
        if self.augment:
            samples_per_cycle = data.fs / data.frequency
            more = synth.augment(
                data.windows, data.labels, groups=data.groups, seed=seed, cycle=samples_per_cycle
            )
            about["augmented to"] = f"{len(more.labels):,} windows"
            data = replace(data, windows=more.windows, labels=more.labels, groups=more.groups)
        model = _FITS[self.method](data, seed, self.workers)
        return replace(model, input_spec=input_spec, about=model.about | about)
