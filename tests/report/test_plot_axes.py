import numpy as np
import pytest
from matplotlib.figure import Figure

import pqdcore
from pqdcore.learn import AmbiguityFeatures
from pqdcore.report import plots

MADE = pqdcore.synth.labelled_windows(3, labels=["normal", "sag"])
REPORT = pqdcore.analyze(np.sin(np.arange(6400) * np.pi / 64), fs=6400, interval="base")
DRAW = {
    "bands": lambda ax: plots.wavelet_bands(MADE.windows[1], levels=2, ax=ax),
    "ambiguity": lambda ax: plots.ambiguity(
        MADE.windows[1], AmbiguityFeatures(3).fit(MADE.windows, MADE.labels), ax=ax
    ),
    "grades": lambda ax: plots.grades(MADE.windows, ax=ax),
    "confusion": lambda ax: plots.confusion(pqdcore.evaluate(MADE.windows, MADE.labels), ax=ax),
    "recording": lambda ax: REPORT.plot(ax=ax),
    "trends": lambda ax: plots.trends(REPORT, ax=ax),
    "spectrum": lambda ax: plots.spectrum(REPORT, ax=ax),
    "verdict": lambda ax: plots.verdict(pqdcore.assess([REPORT]), ax=ax),
}


@pytest.mark.parametrize("name", DRAW)
def test_a_plot_keeps_to_the_axes_that_it_is_given(name):
    figure = Figure()
    own, other = figure.subplots(1, 2)
    title = other.set_title("$x^2$")
    assert DRAW[name](own) is figure
    assert own.has_data()
    assert not other.has_data()
    assert title.get_parse_math()
    assert not figure.legends + figure.texts


def test_several_panels_take_an_axes_each():
    column = Figure().subplots(4)
    DRAW["bands"](column)
    assert all(axes.has_data() for axes in column)
    with pytest.raises(pqdcore.PQDError, match="2 axes for 4 panels"):
        DRAW["bands"](column[:2])
