"""Zero crossings of a noise-free wave fall exactly on samples, and on the ends of what is drawn."""

import numpy as np
import pytest

import pqdcore
from pqdcore.cli import main
from waves import levels, mains, time


def exact(fs, frequency):
    t = time(1, fs)
    return mains(t, *[levels(t, (0.3, 0.5, 0.5))] * 3, frequency=frequency, phase=0)


@pytest.mark.parametrize(("fs", "frequency"), [(6400, 50), (7680, 60), (1000, 50)])
def test_the_page_is_written(tmp_path, fs, frequency):
    np.save(tmp_path / "exact.npy", exact(fs, frequency))
    page = tmp_path / "page.html"
    assert main(["analyze", str(tmp_path / "exact.npy"), "--fs", str(fs), "--html", str(page)]) == 0
    text = page.read_text(encoding="utf-8")
    assert "sag" in text
    assert "could not be read again" not in text


@pytest.mark.parametrize(
    ("start", "stop", "level"), [(0, 0.1, 1), (0.34, 0.46, 0.5), (0.4, 0.402, 0.5), (0.9, 1, 1)]
)
def test_a_zoomed_plot_shows_the_rms_there(start, stop, level):
    figure = pqdcore.analyze(230 * exact(6400, 50), fs=6400, nominal=230).plot(start=start, stop=stop)
    drawn = [np.asarray(line.get_ydata(), float) for axes in figure.axes for line in axes.lines]
    assert sum(abs(y[~np.isnan(y)] - level).max() < 1e-3 for y in drawn if np.isfinite(y).any()) >= 3
