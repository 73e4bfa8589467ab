import numpy as np
import pytest

from pqdcore._kernels import course, exposure, rows
from pqdcore.diagnose.capture import CURRENTS, FROM_DELTA, FROM_STAR, LOWEST, PHASE_RMS, VOLTAGES
from pqdcore.measure.meter import IMAG, PERIOD, REAL, RMS, START
from reference import course as course_twin
from reference import exposure as exposure_twin
from reference import rows as rows_twin

LIMITS = {"sag": 0.9, "swell": 1.1, "interruption": 0.1, "neutral_shift": 0.15, "unbalance": 0.02}
LIMITS |= {
    "rise": 1.5,
    "open_share": 0.15,
    "hold_rows": 3,
    "edge_rows": 2,
    "spared": 0.05,
    "level_step": 0.01,
}
CIRCUITS = pytest.mark.parametrize(("phases", "currents"), [(1, 0), (1, 1), (2, 2), (3, 0), (3, 3)])


def cycles(rng, phases, currents):
    """Stretches of dips, outages, slips, shifts of the neutral and changes of load."""
    lengths = rng.integers(1, 9, rng.integers(1, 10))

    def held(choices, columns=1):
        return rng.choice(choices, (len(lengths), columns)).repeat(lengths, axis=0)

    turns = np.exp(-2j * np.pi / 3 * np.arange(phases) + 1j * held([0, 0, 0, 0.2]).cumsum(axis=0))
    volts = turns * held([1, 1, 1, 0.5, 0.02, 1.2]) * held([1] * 9 + [0.4], phases) + held([0, 0, 0, 0.8])
    amps = turns[:, :currents] * held([1, 1, 8, 0.01]) * held([1] * 9 + [0.1], currents)
    phasors = np.hstack([volts, amps])
    phasors *= rng.normal(1, 0.003, phasors.shape)
    table = np.zeros((*phasors.shape, 12))
    table[..., START] = 64 * np.arange(len(table))[:, None] + rng.uniform(0, 60, phases + currents)
    table[..., PERIOD] = rng.normal(128, 0.1, phasors.shape)
    table[..., RMS], table[..., REAL], table[..., IMAG] = abs(phasors), phasors.real, phasors.imag
    return table


def arranged(rng, phases, currents):
    return rows.arrange(cycles(rng, phases, currents), 6400, range(phases), FROM_STAR[:phases], 0)[0]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.array(one, float), np.array(other, float), atol=1e-12, strict=True)


@CIRCUITS
def test_rows_match_their_twin(phases, currents):
    rng = np.random.default_rng(0)
    for case in range(40):
        table = cycles(rng, phases, currents)
        table[:, phases:, RMS] *= rng.choice([1, 2], currents)
        missing = rng.random(table.shape[:2]) < [0.05] * phases + rng.choice([0, 0.4, 1], currents).tolist()
        missing[rng.integers(len(table)), :phases] = False
        table[missing, RMS:] = np.nan
        order = (0, 2, 1) if phases == 3 and case % 2 else range(phases)
        mixing = [(FROM_DELTA if phases == 3 and case % 3 else FROM_STAR)[one] for one in order]
        arguments = table, 6400, order, mixing, rng.uniform(0, 64 * len(table))
        assert_same(rows.arrange(*arguments), rows_twin.arrange(*arguments))


@pytest.mark.parametrize("count", [0, 5])
def test_no_rows_come_of_missing_voltages(count):
    assert not len(rows.arrange(np.full((count, 1, 12), np.nan), 6400, [0], [[1]], 0)[0])


@CIRCUITS
def test_course_matches_its_twin(phases, currents):
    rng, states = np.random.default_rng(1), set()
    limits = LIMITS | ({} if phases == 3 else {"neutral_shift": np.inf, "unbalance": np.inf})
    for case in range(120):
        table, known = arranged(rng, phases, currents), case % 4 > 0
        supply, load = table[0, VOLTAGES].view(complex)[:phases], table[0, CURRENTS].view(complex)[:currents]
        arguments = table, rng.integers(len(table)), known, supply.tolist(), (known * load).tolist(), limits
        assert_same(found := course.follow(*arguments), course_twin.follow(*arguments))
        states.update(found[-1])
    assert states == {0, 1, 2}


@pytest.mark.parametrize("phases", [1, 3])
def test_the_time_between_edges_matches_its_twin(phases):
    rng, timed = np.random.default_rng(3), set()
    for _ in range(200):
        table = np.zeros((12, 23))
        table[:, PHASE_RMS][:, :phases] = rms = rng.uniform(0.1, 1, (12, phases))
        table[:, LOWEST] = rms.min(axis=1)
        arguments = table, (0, 4), (5, 11), 0.05
        found = course.between_edges(*arguments)
        assert found == pytest.approx(course_twin.between_edges(*arguments))
        timed.add(found is None)
    assert timed == {True, False}


@pytest.mark.parametrize(("phases", "to_earth"), [(1, False), (3, False), (3, True)])
def test_exposure_matches_its_twin(phases, to_earth):
    rng = np.random.default_rng(2)
    for _ in range(80):
        table = arranged(rng, phases, 0)
        start, stop = np.sort(rng.choice(len(table) + 1, 2, replace=False))
        arguments = table, start, stop, phases, to_earth, 0.01, rng.choice([0, 1.5]), LIMITS
        assert_same(exposure.levels(*arguments), exposure_twin.levels(*arguments))


def test_places_outside_the_rows_are_refused():
    table, meter = np.zeros((5, 23)), np.zeros((5, 4, 12))
    for function, *arguments in [
        (rows.arrange, meter, 6400, (0, 1, 2), FROM_STAR, 0),
        (rows.arrange, meter, 6400, (0, 2), FROM_STAR, 0),
        (course.follow, table, 5, True, [1], [], LIMITS),
        (course.follow, np.zeros((5, 22)), 0, True, [1], [], LIMITS),
        (course.follow, table, 0, True, [1], [1] * 4, LIMITS),
        (course.between_edges, table, (0, 1), (2, 5), 0.05),
        (course.between_edges, table, (-1, 1), (2, 4), 0.05),
        (exposure.levels, table, 0, 6, 3, True, 0.01, 0, LIMITS),
        (exposure.levels, table, 2, 2, 3, True, 0.01, 0, LIMITS),
        (exposure.levels, table, 0, 5, 4, False, 0.01, 0, LIMITS),
    ]:
        with pytest.raises(ValueError, match=r"phases|rows|currents"):
            function(*arguments)
