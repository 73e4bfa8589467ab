import pickle

import numpy as np
import pytest

import pqdcore
from metering import circuit, troubled
from pqdcore.analysis.options import Options
from pqdcore.detect.criteria import Settings
from pqdcore.event import in_order
from waves import FS, all_events, levels, mains, noisy, oscillation, time


def played(x, fs, cuts=(), between=lambda engine: engine):
    own, settings = circuit(len(x)), Settings(fs, 50, pqdcore.Thresholds(), 1)
    engine, events = Options.of().engine(own, settings), []
    for chunk in np.split(x, cuts, axis=1):
        events += engine.push(chunk)
        engine = between(engine)
    return in_order(events + engine.finish(), None), engine.gaps


@pytest.mark.parametrize(("seed", "fs"), list(enumerate([300, 400, 1000, 1920, 3200, 6400, 6400, 12_800])))
def test_gaps_and_events_do_not_depend_on_chunks_or_on_being_read(seed, fs):
    x = troubled(seed, fs)
    cuts = np.sort(np.random.default_rng(seed).integers(0, x.shape[1], 60))
    assert played(x, fs, cuts, lambda engine: (engine.open_events(), engine)[1]) == played(x, fs)


def test_an_engine_goes_on_after_pickling():
    x = troubled(3)
    assert played(x, FS, [100, 3000, 7001], lambda engine: pickle.loads(pickle.dumps(engine))) == played(
        x, FS
    )


@pytest.mark.parametrize("chunk", [300, 5000, 40_000])
def test_the_grades_of_long_events_do_not_depend_on_chunks(chunk):
    t = time(12)
    x = (
        mains(t, levels(t, (1, 10, 0.7)), levels(t, (4, 11, 1.2)), 1)
        + oscillation(t, 2.5)
        + oscillation(t, 10.7)
    )
    x = noisy(x + mains(t, 0, 0, 0.1 * (t > 3), frequency=250), 40)
    whole = all_events(x)
    assert [len(event.grades) > 0 for event in whole if event.duration > 5] == [True] * 3
    assert played(x, FS, range(chunk, len(t), chunk))[0] == played(x, FS)[0]


def streamed(x, **options):
    stream = pqdcore.Stream(FS, 50, **options)
    return [event for chunk in np.array_split(x, 7, axis=1) for event in stream.push(chunk)] + stream.flush()


@pytest.mark.parametrize("nominal", [1, None])
@pytest.mark.parametrize("amperes", [0.05, 400])
def test_a_streams_currents_make_no_events(amperes, nominal):
    t = time(1.5)
    volts = noisy(mains(t, 1, levels(t, (1, 1.1, 0.5))))
    x = np.vstack([mains(t, amperes * levels(t, (0.3, 0.6, 8))), volts])
    (sag,) = streamed(x, nominal=nominal, channels=["Ia", "Va", "Vb"])
    assert [sag] == streamed(volts, nominal=nominal, channels=["Va", "Vb"])
    assert (sag.kind, sag.channels) == ("sag", ("Vb",))


@pytest.mark.parametrize("offset", [0.2, -2, 4])
def test_a_stream_may_open_dead_under_an_offset(offset):
    t = time(1.5)
    outage, sag = streamed(noisy(mains(t, levels(t, (0, 0.3, 0), (1, 1.2, 0.5)))) + offset, nominal=1)
    assert (outage.kind, sag.kind) == ("interruption", "sag")
    assert (outage.end, sag.magnitude) == pytest.approx((0.3, 0.5), abs=0.005)
