"""Labelled data, from arrays, a generated set, a data frame, a file or a folder."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError
from pqdcore.learn import folders
from pqdcore.learn.labelled import class_tables, read_frame, read_labelled
from pqdcore.learn.training_set import TrainingSet, checked_names, checked_windows
from pqdcore.model import Model
from pqdcore.model.classification import rate_and_frequency
from pqdcore.recording import Channel
from pqdcore.survey.names import exclusion
from pqdcore.synth import LabelledSet

Source = ArrayLike | LabelledSet | str | os.PathLike[str]


def is_folder(source: Source) -> bool:
    """Whether it is a folder of recordings. A folder with only tables holds ready windows instead."""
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
    """Read and check labelled data. The options are `train`'s. Give `model` if it is to judge the windows."""
    path = source if isinstance(source, str | os.PathLike) else None
    if path is not None and is_folder(path):
        if labels is not None or groups is not None:
            raise PQDError("a folder's sub-folders are its labels, and its files its groups; leave those out")
        options = folders.FolderOptions(fs, frequency, nominal, channels)
        if model:
            return folders.windows_for(model, path, options)
        return folders.training_set(path, options, cycles)
    if cycles is not None:
        raise PQDError("cycles sets the windows that are cut from a folder; leave it out for ready windows")
    label_name = None
    if isinstance(labels, str) and _has_names(source):
        label_name = labels
        labels = None
    given = {"labels": labels, "fs": fs, "frequency": frequency, "groups": groups, "channels": channels}
    facts = _facts(source, label_name, labelled=labels is None)
    facts |= {name: value for name, value in given.items() if value is not None}
    windows = checked_windows(facts["windows"], facts.get("place"))
    count = len(windows)
    channel_count = windows[0].size // windows.shape[-1]
    texts = checked_names(facts.get("labels"), count, "labels")
    owners = checked_names(facts["groups"], count, "groups") if "groups" in facts else np.arange(count)
    names: list[str] = []
    if "channels" in facts:
        names = checked_names(np.atleast_1d(facts["channels"]), channel_count, "names", "channels").tolist()
        if len({name.lower() for name in names}) < channel_count:
            raise PQDError(f"the channels are named {', '.join(names)}; give each a name of its own")
    fs, frequency = rate_and_frequency(windows, facts.get("fs"), facts.get("frequency"), model)
    peak = None if nominal is None else 2**0.5 * require_positive("the nominal voltage", nominal)
    peaks = tuple(None if exclusion(Channel(name)) else peak for name in names or [""] * channel_count)
    members = np.unique(owners, return_inverse=True)[1]
    notes = tuple(facts.get("notes", ()))
    return TrainingSet(windows, texts, members, fs, frequency, tuple(names), peaks, notes=notes)


def _has_names(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def _facts(source: Source, label_name: str | None, labelled: bool) -> dict[str, Any]:
    """The windows, and whatever else their source says of them."""
    if isinstance(source, LabelledSet):
        return {name: getattr(source, name) for name in ("windows", "labels", "fs", "frequency")}
    if isinstance(source, str | os.PathLike):
        return read_labelled(source, label_name, labelled=labelled)
    if labelled and _has_names(source):
        return read_frame(source, label_name)
    return {"windows": source}
