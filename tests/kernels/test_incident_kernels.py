import numpy as np
import pytest

from pqdcore._kernels import exposure, rows, states
from pqdcore.measure.meter import DISTORTION, IMAG, PERIOD, REAL, RMS, START
from reference import exposure as exposure_twin
from reference import rows as rows_twin
from reference import states as states_twin

LEVELS = {"sag": 0.9, "swell": 1.1, "neutral_shift": 0.15, "spared": 0.05, "level_step": 0.01}
STEPS = {
    "sag": 0.9,
    "swell": 1.1,
    "hysteresis": 0.02,
    "voltage_step": 0.025,
    "current_step": 0.15,
    "wave": 0.75,
}
CIRCUITS = pytest.mark.parametrize(("phases", "currents"), [(1, 0), (1, 1), (2, 2), (3, 0), (3, 3)])


def cycles(rng, phases, currents, stretches=10):
    """Stretches of dips, outages, slips, shifts of the neutral and changes of load."""
    lengths = rng.integers(1, 12, rng.integers(stretches // 10, stretches))

    def held(choices, columns=1):
        return rng.choice(choices, (len(lengths), columns)).repeat(lengths, axis=0)

    turns = np.exp(-2j * np.pi / 3 * np.arange(phases) + 1j * held([0, 0, 0, 0.2]).cumsum(axis=0))
    volts = turns * held([1, 1, 1, 0.5, 0.02, 1.2]) * held([1] * 9 + [0.4], phases) + held([0, 0, 0, 0.8])
    amps = turns[:, :currents] * held([1, 1, 8, 0.01]) * held([1] * 9 + [0.1], currents)
    amps[:, :1] *= 1 + (held([0, 0, 0.03, -0.01]).cumsum(axis=0) % 1)
    phasors = np.hstack([volts, amps])
    phasors *= rng.normal(1, 0.003, phasors.shape)
    table = np.zeros((*phasors.shape, 12))
    table[..., START] = 64 * np.arange(len(table))[:, None] + rng.uniform(0, 60, phases + currents)
    table[..., PERIOD] = rng.normal(128, 0.1, phasors.shape)
    table[..., RMS], table[..., REAL], table[..., IMAG] = (
        abs(phasors),
        phasors.real,
        phasors.imag,
    )
    table[..., DISTORTION] = 0.05
    return table


def wiring(phases, currents):
    return (
        list(range(phases)),
        np.eye(phases).tolist(),
        list(range(phases, phases + currents)),
        np.eye(currents).tolist(),
    )


def arranged(rng, phases, currents):
    return rows.arrange(cycles(rng, phases, currents), 6400, *wiring(phases, currents))


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.array(one, float), np.array(other, float), atol=1e-12, strict=True)


@CIRCUITS
def test_rows_match_their_twin(phases, currents):
    rng = np.random.default_rng(0)
    for _ in range(40):
        table = cycles(rng, phases, currents)
        table[rng.random(table.shape[:2]) < 0.05, RMS:] = np.nan
        voltages = rng.permutation(phases).tolist(), rng.normal(size=(phases, phases)).tolist()
        bay = (phases + rng.permutation(currents)).tolist(), rng.normal(size=(3, currents)).tolist()
        found = rows.arrange(table, 6400, *voltages, *bay)
        np.testing.assert_allclose(found, rows_twin.arrange(table, 6400, *voltages, *bay), atol=1e-12)
        for wave in [0.75, 200] * bool(len(found)):
            assert rows.flows(found, wave, 5) == rows_twin.flows(found, wave, 5)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_the_rotation_matches_its_twin(order):
    table = np.ascontiguousarray(cycles(np.random.default_rng(0), 3, 0)[:, order])
    table[0, 1, RMS:] = np.nan
    assert rows.rotates_backwards(table) == rows_twin.rotates_backwards(table) == (order == (0, 2, 1))


@pytest.mark.parametrize("count", [0, 5])
def test_no_rows_come_of_missing_voltages(count):
    assert not len(rows.arrange(np.full((count, 1, 12), np.nan), 6400, *wiring(1, 0)))


@pytest.mark.parametrize("chunk", [1, 3, 50, 5000])
@pytest.mark.parametrize("sets", [[[0]], [[0], [1]], [[0, 1, 2], [3, 4, 5]], [[0, 1, 2], [3, 5], [4]]])
def test_the_watch_matches_its_twin_in_any_chunking(sets, chunk):
    rng = np.random.default_rng(1)
    table = cycles(rng, len(sets[0]), sum(map(len, sets[1:])), stretches=400)
    table[rng.random(table.shape[:2]) < 0.002, RMS:] = np.nan
    memory = states.new_watch(len(sets))
    found = {}
    for first in range(0, len(table), chunk):
        found |= {mark[0]: mark for mark in states.watch(memory, table[first : first + chunk], sets, STEPS)}
    assert len(found) > 10
    assert list(found.values()) == states_twin.watch(table, sets, STEPS)


@CIRCUITS
def test_the_states_match_their_twin(phases, currents):
    rng = np.random.default_rng(2)
    edges = 0
    for _ in range(60):
        table = arranged(rng, phases, currents)
        found = states.edges(table, 128, STEPS)
        assert_same(found, states_twin.edges(table, 128, STEPS))
        edges += len(found)
        first, stop = np.sort(rng.choice(len(table) + 1, 2, replace=False))
        described = zip(
            states.describe(table, first, stop), states_twin.describe(table, first, stop), strict=True
        )
        for one, other in described:
            np.testing.assert_allclose(one, other, atol=1e-9)
    assert edges > 60


@pytest.mark.parametrize(("phases", "to_earth"), [(1, False), (3, False), (3, True)])
def test_exposure_matches_its_twin(phases, to_earth):
    rng = np.random.default_rng(2)
    for _ in range(80):
        table = arranged(rng, phases, 0)
        start, stop = np.sort(rng.choice(len(table) + 1, 2, replace=False))
        arguments = table, start, stop, phases, to_earth, 0.01, rng.choice([0, 1.5]), LEVELS
        assert_same(exposure.levels(*arguments), exposure_twin.levels(*arguments))


def test_places_outside_the_rows_are_refused():
    table = np.zeros((5, 30))
    meter = np.zeros((5, 4, 12))
    for function, *arguments in [
        (rows.arrange, meter, 6400, *wiring(3, 3)),
        (rows.arrange, meter, 6400, *wiring(4, 0)),
        (states.watch, states.new_watch(1), meter, [[0], [1]], STEPS),
        (states.watch, states.new_watch(2), meter, [[0], [4]], STEPS),
        (states.edges, np.zeros((5, 29)), 128, STEPS),
        (states.describe, table, 2, 2),
        (states.describe, table, -1, 2),
        (states.describe, table, 2, 6),
        (exposure.levels, table, 0, 6, 3, True, 0.01, 0, LEVELS),
        (exposure.levels, table, 2, 2, 3, True, 0.01, 0, LEVELS),
        (exposure.levels, table, 0, 5, 4, False, 0.01, 0, LEVELS),
    ]:
        with pytest.raises(ValueError, match=r"phases|rows|cycles|sets"):
            function(*arguments)


def test_currents_make_no_mark_while_the_voltages_are_missing():
    """A jump of phase just before the gap must not be taken for the turn of the currents within it."""
    phasors = np.exp(0.5j * (np.arange(30) >= 10))[:, None]
    table = np.zeros((30, 2, 12))
    table[..., START] = 64 * np.arange(30)[:, None]
    table[..., PERIOD] = 128
    table[..., RMS] = 1
    table[..., REAL] = phasors.real
    table[..., IMAG] = phasors.imag
    table[11:20, 0, RMS:] = np.nan
    assert states.watch(states.new_watch(2), table, [[0], [1]], STEPS) == []
