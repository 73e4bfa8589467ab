"""Labelled data, from arrays, a generated set, a data frame, a file or a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import check_rate, require_positive
from pqdcore.errors import PQDError
from pqdcore.learn import folders
from pqdcore.learn.labelled import class_tables, read_frame, read_labelled
from pqdcore.learn.training_set import TrainingSet, checked_names, checked_windows
from pqdcore.model import Model
from pqdcore.recording import SYSTEMS, Channel
from pqdcore.survey.excerpts import Excerpts
from pqdcore.survey.frequency import SEARCH, mains_frequency, system_frequency
from pqdcore.survey.names import exclusion
from pqdcore.synth import FiveCycleSet, LabelledSet

Source = ArrayLike | LabelledSet | FiveCycleSet | str | os.PathLike[str]


def is_folder(source: Source) -> bool:
    """Whether it is a folder of recordings. One of tables alone holds ready windows."""
    return isinstance(source, str | os.PathLike) and os.path.isdir(source) and not class_tables(Path(source))


def gather(
    source: Source,
    labels: ArrayLike | None,
    *,
    fs: float | None = None,
    frequency: float | None = None,
    groups: ArrayLike | None = None,
    channels: Sequence[str] | None = None,
    nominal: float | None = None,
    cycles: float | None = None,
    model: Model | None = None,
) -> TrainingSet:
    """The options are those of `train`. With a `model`, the windows are to be shown to it."""
    path = source if isinstance(source, str | os.PathLike) else None
    if path is not None and is_folder(path):
        if labels is not None or groups is not None:
            raise PQDError("a folder's sub-folders are its labels, and its files its groups; leave those out")
        options = folders.FolderOptions(fs, frequency, nominal, channels)
        return (
            folders.windows_for(model, path, options)
            if model
            else folders.training_set(path, options, cycles)
        )
    if cycles is not None:
        raise PQDError("cycles sets the windows that are cut from a folder; leave it out for ready windows")
    label_name, labels = (labels, None) if isinstance(labels, str) and _has_names(source) else (None, labels)
    given = {"labels": labels, "fs": fs, "frequency": frequency, "groups": groups, "channels": channels}
    facts = _facts(source, label_name, labelled=labels is None)
    facts |= {name: value for name, value in given.items() if value is not None}
    if model:
        facts.setdefault("fs", model.fs)
    windows = checked_windows(facts["windows"], facts.get("place"))
    count = len(windows)
    width = windows[0].size // windows.shape[-1]
    texts = checked_names(facts.get("labels"), count, "labels")
    owners = checked_names(facts["groups"], count, "groups") if "groups" in facts else np.arange(count)
    names: list[str] = []
    if "channels" in facts:
        names = checked_names(np.atleast_1d(facts["channels"]), width, "names", "channels").tolist()
        if len({name.lower() for name in names}) < width:
            raise PQDError(f"the channels are named {', '.join(names)}; give each a name of its own")
    if "fs" not in facts:
        raise PQDError(
            "the windows do not say their sample rate; give it in hertz, as in fs=6400 or --fs 6400"
        )
    rate = require_positive("the sample rate", facts["fs"])
    if "frequency" not in facts:
        facts["frequency"] = model.frequency if model and rate == model.fs else _frequency(windows, rate)
    check_rate(rate, facts["frequency"])
    peak = None if nominal is None else 2**0.5 * require_positive("the nominal voltage", nominal)
    peaks = tuple(None if exclusion(Channel(name)) else peak for name in names or [""] * width)
    members = np.unique(owners, return_inverse=True)[1]
    return TrainingSet(windows, texts, members, rate, float(facts["frequency"]), tuple(names), peaks)


def _has_names(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def _facts(source: Source, label_name: str | None, labelled: bool) -> dict[str, Any]:
    """The windows, and whatever else their source says of them."""
    if isinstance(source, LabelledSet | FiveCycleSet):
        return {name: getattr(source, name) for name in ("windows", "labels", "fs", "frequency")}
    if isinstance(source, str | os.PathLike):
        return read_labelled(source, label_name, labelled=labelled)
    return read_frame(source, label_name) if labelled and _has_names(source) else {"windows": source}


def _frequency(windows: NDArray[Any], fs: float) -> float:
    """50 or 60 Hz, by a sample of the windows."""
    check_rate(fs, min(SYSTEMS))
    rows = windows[:: max(1, len(windows) // 32)].reshape(-1, windows.shape[-1]).astype(np.float64)
    return system_frequency(mains_frequency(Excerpts([rows], fs, whole=False), *SEARCH), None)
