"""What the classifiers see, and what they make of it."""

from __future__ import annotations

import math
import os
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pqdcore._utils.checks import real_array, require_positive
from pqdcore.dsp.decimate import decimate
from pqdcore.errors import PQDError
from pqdcore.features.ambiguity import ambiguity_plane
from pqdcore.features.cycles import aligned
from pqdcore.features.wavelet import Mode, wavelet_features
from pqdcore.model import Model, ModelLike, as_model, load_model
from pqdcore.report.drawing import KIND_COLOURS, PHASE_COLOURS
from pqdcore.report.plots.canvas import AxesLike, Target, finish, key_below, legible, new_figure, panels, tidy

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DEPTH_DECIBELS = 80  # So many decibels of the ambiguity plane are coloured.
MOST_NUMBERED = 30  # With up to so many classes, the cells have room for a count.


class FittedKernel(Protocol):
    """A fitted `learn.AmbiguityFeatures`."""

    points_: NDArray[np.intp]
    factor_: int
    window_shape_: tuple[int, ...]


class Evaluated(Protocol):
    """A `learn.evaluation.Evaluation`."""

    @property
    def labels(self) -> tuple[str, ...]: ...
    @property
    def confusion(self) -> NDArray[np.intp]: ...
    @property
    def unit(self) -> str: ...


def wavelet_bands(
    window: ArrayLike,
    path: Target = None,
    *,
    fs: float = 6400,
    wavelet: str = "db4",
    levels: int = 8,
    mode: Mode = "periodization",
    ax: AxesLike = None,
) -> Figure:
    """Draw one window, and the part of it that each wavelet band holds. The parts add up to it.

    Parameters
    ----------
    window : array of (samples,)
        One channel of one window.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    fs : float
        The sample rate, in hertz.
    wavelet, levels, mode
        As for `wavelet_features`. There are `levels` + 2 panels.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels.
    """
    import pywt

    samples = np.array(real_array(window, "windows"), float)
    fs = require_positive("the sample rate", fs)
    if samples.ndim != 1:
        raise PQDError(f"the window has shape {samples.shape}; give one channel of one window, as (samples,)")
    wavelet_features(samples, wavelet, levels, mode)  # This checks the arguments.
    # It goes level by level, as `pywt.mra` warns of the eight levels that the features take.
    rest = samples
    details = []
    for _ in range(levels):
        rest, detail = pywt.dwt(rest, wavelet, mode)
        details.append(detail)
    coefficients = [rest, *details[::-1]]
    parts = [
        pywt.waverec([band * (band is kept) for band in coefficients], wavelet, mode)[: len(samples)]
        for kept in coefficients[::-1]
    ]
    names = [f"D{n}\n{fs / 2 ** (n + 1):.4g} to {fs / 2**n:.4g} Hz" for n in range(1, levels + 1)]
    names = ["Window", *names, f"A{levels}\nbelow {fs / 2 ** (levels + 1):.4g} Hz"]
    figure, column = panels(ax, 9, 0.75 * len(names) + 0.8, [1] * len(names), sharex=True)
    for axes, name, part in zip(column, names, [samples, *parts], strict=True):
        colour = "0.15" if part is samples else PHASE_COLOURS[0]
        axes.plot(1000 * np.arange(len(part)) / fs, part, color=colour, linewidth=0.8)
        axes.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=9)
        tidy(axes)
    axes.set(xlabel="Time (ms)", xlim=(0, 1000 * len(samples) / fs))
    figure.align_ylabels(column)
    if ax is None:
        figure.suptitle(f"Bands of the {wavelet} wavelet, each on its own scale")
    return finish(figure, path, None if ax is None else column)


def ambiguity(
    window: ArrayLike, kernel: FittedKernel | ModelLike, path: Target = None, *, ax: AxesLike = None
) -> Figure:
    """Draw the ambiguity plane of each channel of one window, with the points that a kernel or model chose.

    Parameters
    ----------
    window : array of ([channels,] samples)
        As in training.
    kernel : fitted AmbiguityFeatures, or an "ambiguity-mlp" model, its name or its path
        If the model aligns its windows, the plane is that of the aligned window.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels.
    """
    factor, points, shape, cycle = _chosen(kernel)
    samples = real_array(window, "windows")
    if samples.shape != shape:
        raise PQDError(f"the window has shape {samples.shape}; give one of shape {shape}, as in training")
    if cycle:
        samples = aligned(np.atleast_2d(samples), cycle)
    sizes = abs(ambiguity_plane(decimate(np.atleast_2d(samples), factor)))
    decibels = 20 * np.log10(np.maximum(sizes / (sizes.max() or 1), 10 ** (-DEPTH_DECIBELS / 20)))
    across = min(len(sizes), 3)
    down = math.ceil(len(sizes) / across)
    if ax is None:
        figure = new_figure(4.6 * across + 1.6, 4.6 * down + 0.8)
        figure.suptitle(f"Ambiguity plane, decimated by {factor}")
        column = [figure.add_subplot(down, across, channel + 1) for channel in range(len(sizes))]
    else:
        figure, column = panels(ax, 0, 0, [1] * len(sizes))
    for channel, (axes, plane) in enumerate(zip(column, decibels, strict=True)):
        image = axes.imshow(
            plane, origin="lower", cmap="Blues", vmin=-DEPTH_DECIBELS, vmax=0, interpolation="nearest"
        )
        lags, dopplers = points[points[:, 0] == channel, 1:].T
        circles = axes.scatter(
            dopplers, lags, 28, facecolors="none", edgecolors=KIND_COLOURS["sag"], clip_on=False, zorder=3
        )
        axes.set(xlabel="Doppler (cycles a window)", ylabel="Lag (decimated samples)")
        axes.set_title(f"Channel {channel}" if len(sizes) > 1 else "", fontsize=10)
    axes.figure.colorbar(image, ax=column, label="|A| (dB from the peak)", shrink=0.85)
    key_below(ax, column, [(circles, f"{len(points)} chosen points")], 1)
    return finish(figure, path, None if ax is None else column)


def _chosen(kernel: FittedKernel | ModelLike) -> tuple[int, NDArray[np.intp], tuple[int, ...], int | None]:
    """The decimation, the points, the window's shape and, if it is aligned first, its samples a cycle."""
    if hasattr(kernel, "points_"):
        fitted = cast(FittedKernel, kernel)
        return fitted.factor_, fitted.points_, tuple(fitted.window_shape_), None
    model = load_model(kernel) if isinstance(kernel, str | os.PathLike) else kernel
    # A scikit-learn classifier has no recipe.
    if isinstance(model, Model) and model.recipe and (inner := model.recipe.innermost).name == "ambiguity":
        cycle = model.recipe.settings.get("cycle")
        return inner.settings["factor"], np.array(inner.settings["points"]), model.shape, cycle
    raise PQDError("no points have been chosen; give a fitted AmbiguityFeatures, or an 'ambiguity-mlp' model")


def grades(
    windows: ArrayLike, path: Target = None, *, model: ModelLike = None, ax: AxesLike = None
) -> Figure:
    """Draw a model's grade for each component: bars for one window, and a map for several.

    Parameters
    ----------
    windows : array
        As for `Model.predict`.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    model : Model, path or fitted scikit-learn classifier, optional
        By default, the bundled model.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels.
    """
    model = as_model(model)
    labels, values = model.classify(windows)
    if not values.size:
        raise PQDError("there is nothing to grade; give a window, and a model that has components")
    figure, column = panels(ax, 8, 0.32 * len(model.components) + 1.3)
    (axes,) = column
    if len(values) == 1:
        bars = axes.barh(range(len(model.components)), values[0], color=PHASE_COLOURS[0])
        axes.bar_label(bars, fmt="%.2f", padding=3, fontsize=8)
        axes.set(xlim=(0, 1.08), xlabel="Grade", title=f"Classified as {legible(str(labels[0]))}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.invert_yaxis()
    else:
        image = axes.imshow(values.T, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        axes.set(xlabel="Window", title=f"Grades of {len(values):,} windows")
        axes.locator_params("x", integer=True)
        axes.figure.colorbar(image, ax=axes, label="Grade")
    _label(axes, "y", model.components)
    return finish(figure, path, None if ax is None else column)


def confusion(evaluation: Evaluated, path: Target = None, *, ax: AxesLike = None) -> Figure:
    """Draw the confusion matrix: counts, coloured by their share of each true class.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate` or `cross_validate`.
    path : str or path, optional
        A .png, .svg or .pdf file to save it in.
    ax : matplotlib Axes, or one for each panel, optional
        Where to draw, in place of a new figure. One subplot is divided among the panels.
    """
    counts = evaluation.confusion
    labels = evaluation.labels
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(0.4 * len(labels) + 3, 24)
    figure, column = panels(ax, side + 1.2, side)
    (axes,) = column
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if len(labels) <= MOST_NUMBERED:
        for row, guess in np.argwhere(counts):
            colour = "w" if shares[row, guess] > 0.55 else "k"
            axes.text(guess, row, str(counts[row, guess]), ha="center", va="center", fontsize=8, color=colour)
    _label(axes, "x", labels, rotation=45, ha="right", rotation_mode="anchor")
    _label(axes, "y", labels)
    title = f"{100 * counts.trace() / counts.sum():.1f} % of {counts.sum():,} {evaluation.unit} right"
    axes.set(xlabel="Predicted", ylabel="True", title=title)
    axes.figure.colorbar(image, ax=axes, label="Share of the true class", shrink=0.7)
    return finish(figure, path, None if ax is None else column)


def _label(axes: Axes, side: str, names: tuple[str, ...], **style: Any) -> None:
    axis = axes.xaxis if side == "x" else axes.yaxis
    axis.set_ticks(range(len(names)), [legible(name, 28) for name in names], fontsize=9, **style)
