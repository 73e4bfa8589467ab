import gc
import sys
import warnings
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import pqdcore
from pqdcore import PQDError, synth
from pqdcore.cli import main
from pqdcore.learn import AmbiguityFeatures, PNNClassifier
from pqdcore.learn.evaluation import Evaluation
from pqdcore.recording import ArraySource, Channel, Recording
from pqdcore.report import plots

pytest.importorskip("matplotlib").use("agg")
PNG = b"\x89PNG"


def shaded(axes):
    return {
        marks.get_label(): [tuple(path.get_extents().intervalx.round(1)) for path in marks.get_paths()]
        for marks in axes.collections
    }


def texts(figure):
    from matplotlib.text import Text

    return {text.get_text(): text for text in figure.findobj(Text)}


@pytest.fixture(scope="module")
def data():
    return synth.labelled_windows(per_class=8, labels=["normal", "sag", "harmonics"], seed=0)


def test_events_are_marked_where_they_lie_and_on_their_own_channels(report):
    va, vb, _, level = report.plot().axes
    assert [axes.get_ylabel() for axes in (va, vb, level)] == ["Va (V)", "Vb (V)", "RMS (pu)"]
    assert shaded(va) == {"sag": [(0.5, 0.6)], "interruption": [(4.0, 4.4)], "harmonics": [(2.6, 3.4)]}
    assert "sag" not in shaded(vb)
    assert {text.get_text().split()[0] for text in level.texts} == {event.kind for event in report.events}
    assert np.interp(0.56, *level.lines[0].get_data()) == pytest.approx(0.55, abs=0.003)
    assert [line.get_ydata()[0] for line in level.lines[3:]] == [0.9, 1.1, 0.1]


def test_a_close_view_shows_the_samples_themselves(report):
    axes = report.plot(start=1.125, stop=1.25).axes[1]
    assert axes.get_xlim() == (1.125, 1.25)
    assert list(shaded(axes)) == ["oscillatory_transient"]
    assert np.array_equal(axes.lines[0].get_ydata(), report.reopen().samples[1, 7200:8001])


@pytest.mark.parametrize("window", [{"start": 6}, {"start": 2, "stop": 1}, {"start": np.nan}, {"stop": 0}])
def test_an_empty_view_is_refused(report, window):
    with pytest.raises(PQDError, match="from 0 to 5"):
        report.plot(**window)


def test_gaps_are_hatched_in_a_recording_without_events():
    made = synth.recording([], duration=2)
    samples = made.samples.copy()
    samples[0, 3200:6400] = np.nan
    figure = pqdcore.analyze(replace(made, source=ArraySource(samples))).plot()
    assert [shaded(axes) for axes in figure.axes[:2]] == [{"gap": [(0.5, 1.0)]}, {}]
    assert "events: 0" in figure.get_suptitle()


def test_hundreds_of_events_are_all_shaded_and_the_worst_is_named(report, event):
    events = [event(magnitude=0.2 if n == 150 else 0.8, start=n / 100, duration=0.005) for n in range(400)]
    level = replace(report, events=events).plot().axes[-1]
    assert len(shaded(level)["sag"]) == 400
    assert level.texts[0].get_text() == "sag 0.200 pu"
    assert len(level.texts) < 40


def test_a_trained_models_event_on_a_current_gets_a_lane(report, event):
    made = report.reopen()
    wider = Recording(ArraySource(made.samples[[0, 1, 2, 0]]), made.fs, (*made.details, Channel("Ia", "A")))
    lane = replace(report, events=[event("arc", channels=("Ia",))], reopen=lambda: wider).plot().axes[-1]
    assert (lane.get_ylabel(), shaded(lane)) == ("Ia (A)", {"arc": [(0.5, 0.6)]})


def test_the_currents_of_an_incident_are_drawn_under_the_voltages_in_primary_amperes():
    made = synth.incident("fault", seed=9).recording()
    currents = [replace(channel, to_primary=120) for channel in made.details[3:]]
    idle = [Channel(f"Spare I{phase}", "A") for phase in "abc"]
    samples = np.vstack([made.samples, synth.recording([], duration=made.duration, fs=made.fs).samples])
    found = pqdcore.analyze(Recording(ArraySource(samples), made.fs, (*made.details[:3], *currents, *idle)))
    assert len(found.circuits[0].bays) == 2
    _, _, _, amps, _ = found.plot().axes
    assert amps.get_ylabel() == "Primary\ncurrent (A)"
    assert [text.get_text() for text in amps.get_legend().get_texts()] == ["Ia", "Ib", "Ic"]
    assert amps.lines[0].get_ydata().max() == pytest.approx(120 * made.samples[3].max())
    assert len(found.plot(stop=0.1).axes) == 4
    assert len(found.plot(ax=Figure().subplots(4)).axes) == 4


def test_names_stay_text(named, tmp_path):
    report = named(["$\\nosuch{$", "_low\x1b[31m", "母线Uc\U0010fffd"], "$\\frac$\n")
    with warnings.catch_warnings(action="error"):
        shown = texts(report.plot(tmp_path / "a.svg"))
    assert not shown["$\\nosuch{$"].get_parse_math()
    assert "_low\\x1b[31m" in shown
    assert {"母线Uc□", "□□Uc□"} & set(shown)


def test_figures_are_freed_and_can_be_shown(report):
    from matplotlib import pyplot

    figure = report.plot(stop=0.2)
    assert figure._repr_png_().startswith(PNG)
    assert pyplot.get_fignums() == []
    with warnings.catch_warnings(action="ignore"):  # There is no window to open.
        plots.show(figure)
    assert pyplot.gcf() is figure
    pyplot.close("all")
    held = weakref.ref(report.plot(stop=0.2))
    gc.collect()
    assert held() is None


def test_a_wrong_path_leaves_nothing(report, tmp_path):
    for name, cause in (("a.txt", "does not name a picture"), ("no/a.png", "cannot write")):
        with pytest.raises(PQDError, match=cause):
            report.plot(tmp_path / name, stop=0.1)
    assert list(tmp_path.iterdir()) == []


def test_a_changed_file_is_refused(example):
    report = pqdcore.analyze(example)
    main(["synth", "example.cfg", "--duration", "6", "--force"])
    with pytest.raises(PQDError, match="has changed"):
        report.plot()


def test_the_command_line_draws(example):
    assert main(["analyze", "example.cfg", "--plot", "a.svg"]) == 0
    assert "sag 0.550 pu" in Path("a.svg").read_text(encoding="utf-8")


def test_a_missing_matplotlib_names_the_extra(report, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(PQDError, match=r'pip install "\.\[plot\]"'):
        report.plot()


@pytest.mark.parametrize(
    ("length", "mode"), [(1280, "periodization"), (1001, "periodization"), (999, "symmetric")]
)
def test_the_bands_add_up_and_a_tone_lies_in_its_own(length, mode):
    tone = np.sin(2 * np.pi * 600 * np.arange(length) / 6400)
    bands = plots.wavelet_bands(tone, mode=mode).axes[1:]
    parts = np.array([axes.lines[0].get_ydata() for axes in bands])
    assert parts.sum(axis=0) == pytest.approx(tone, abs=1e-9)
    assert bands[parts.std(axis=1).argmax()].get_ylabel() == "D3\n400 to 800 Hz"


def test_the_chosen_points_lie_on_the_plane(data):
    kernel = AmbiguityFeatures(10).fit(data.windows, data.labels)
    axes = plots.ambiguity(data.windows[0], kernel).axes[0]
    dopplers, lags = np.asarray(axes.collections[0].get_offsets(), int).T
    assert np.array_equal([lags, dopplers], kernel.points_[:, 1:].T)
    sizes = kernel.transform(data.windows[:1])[0]
    drawn = 10 ** (np.asarray(axes.images[0].get_array())[lags, dopplers] / 20)
    assert drawn == pytest.approx(sizes * drawn.max() / sizes.max(), abs=1.1e-4)


def test_a_models_points_are_drawn_channel_by_channel(data):
    windows = np.stack([data.windows, data.windows[::-1]], axis=1)
    model = pqdcore.train(windows, data.labels, fs=6400, frequency=50, method="ambiguity-mlp")
    drawn = [len(axes.collections[0].get_offsets()) for axes in plots.ambiguity(windows[0], model).axes[:2]]
    assert drawn == np.bincount(np.array(model.recipe.settings["points"])[:, 0], minlength=2).tolist()
    with pytest.raises(PQDError, match=r"shape \(2, 1280\)"):
        plots.ambiguity(data.windows[0], model)


@pytest.mark.parametrize("given", [str, pqdcore.load_model])
def test_the_shipped_models_plane_shows_what_the_model_sees(given):
    window = pqdcore.synth.seven_classes(1, labels=["capacitor_fast"]).windows[0]
    axes = plots.ambiguity(window, given("ambiguity-mlp")).axes[0]
    dopplers, lags = np.asarray(axes.collections[0].get_offsets(), int).T
    recipe = pqdcore.load_model("ambiguity-mlp").recipe
    assert np.array_equal([lags, dopplers], np.array(recipe.innermost.settings["points"])[:, 1:].T)
    sizes = recipe(window[None])[0]
    drawn = 10 ** (np.asarray(axes.images[0].get_array())[lags, dopplers] / 20)
    assert drawn == pytest.approx(sizes * drawn.max() / sizes.max(), abs=1.1e-4)


def wrapped_classifier():
    return pqdcore.from_estimator(PNNClassifier().fit(np.eye(2, 1280), ["normal", "sag"]))


@pytest.mark.parametrize("kernel", [AmbiguityFeatures, pqdcore.load_model, wrapped_classifier])
def test_a_plane_needs_chosen_points(data, kernel):
    with pytest.raises(PQDError, match="fitted AmbiguityFeatures"):
        plots.ambiguity(data.windows[0], kernel())


def test_grades_are_bars_or_a_map(data):
    wanted = pqdcore.load_model().grades(data.windows)
    bars = plots.grades(data.windows[1]).axes[0].patches
    assert [bar.get_width() for bar in bars] == pytest.approx(wanted[1], abs=1e-5)
    assert np.array_equal(plots.grades(data.windows).axes[0].images[0].get_array(), wanted.T)


def test_the_confusion_matrix_has_the_truth_in_rows(tmp_path):
    scores = Evaluation(np.array(["$\\a$"] * 3 + ["b"]), np.array(["$\\a$", "b", "b", "b"]), "windows")
    axes = plots.confusion(scores, tmp_path / "c.png").axes[0]
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (0, 0): "1",
        (1, 0): "2",
        (1, 1): "1",
    }
    assert axes.get_title() == "50.0 % of 4 windows right"
    assert (tmp_path / "c.png").read_bytes().startswith(PNG)


def test_the_plots_draw_the_worst_circuit(logged, tmp_path):
    pytest.importorskip("matplotlib")
    reports = [logged(source=name, station=name) for name in ("good", "$bad^$")]
    reports[1].summaries[0].ten_minutes.column("unbalance")[:] = 0.05**2
    figure = plots.trends(reports)
    assert figure.get_suptitle().startswith("$bad^$")
    assert "for reference" in figure.get_suptitle()
    assert figure.axes[2].lines[0].get_ydata() == pytest.approx(5)
    assert plots.spectrum(reports).axes[0].patches[11 - 2].get_height() == pytest.approx(4, abs=0.01)
    texts = [
        one.get_text() for one in plots.verdict(pqdcore.assess(reports), tmp_path / "a.png").axes[0].texts
    ]
    assert texts[11:13] + texts[15:17] == ["$bad^$", "Unbalance", "5.00 %", "2 %"]
    with pytest.raises(PQDError, match="choose from Va"):
        plots.trends(reports, channel="U1")


def test_the_plots_ask_for_measurements(report):
    with pytest.raises(PQDError, match="interval"):
        plots.spectrum(report)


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
