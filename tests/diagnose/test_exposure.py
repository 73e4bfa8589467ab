import numpy as np
import pytest

from feeder import ABC, only, record

H = np.sqrt(3) / 2


def dip(letter, v):
    """Bollen's phasors for a characteristic voltage."""
    a, real, imag = {
        "A": (v, v / 2, H * v),
        "B": (v, 0.5, H),
        "C": (1, 0.5, H * v),
        "D": (v, v / 2, H),
        "E": (1, v / 2, H * v),
        "F": (v, v / 2, (2 + v) / np.sqrt(12)),
        "G": ((2 + v) / 3, (2 + v) / 6, H * v),
    }[letter]
    return np.array([a, -real - 1j * imag, -real + 1j * imag])


def seen(phasors, seconds=0.2, start=0.3):
    return only(record(2 * seconds + 1, (start, start + seconds, phasors))[:3]).exposure


@pytest.mark.parametrize("phase", range(3))
@pytest.mark.parametrize("letter", "ABCDEFG")
def test_dip_types(letter, phase):
    phasors = np.roll(dip(letter, 0.5), phase) * ABC[phase]
    exposure = seen(phasors)
    assert exposure.dip_type == letter
    assert exposure.characteristic == pytest.approx(2 / 3 if letter == "B" else 0.5, abs=0.01)
    assert exposure.residual == pytest.approx(abs(phasors - np.roll(phasors, 1)).min() / 2 / H, abs=0.01)


@pytest.mark.parametrize("degrees", [-30, 0, 15])
@pytest.mark.parametrize("letter", "ACD")
def test_phase_jump(letter, degrees):
    exposure = seen(dip(letter, 0.5 * np.exp(1j * np.radians(degrees))))
    assert exposure.phase_jump == pytest.approx(degrees, abs=1.5)


@pytest.mark.parametrize("degrees", [45, 90, 135, 270])
def test_point_on_wave(degrees):
    exposure = seen(dip("B", 0.5), start=0.3 + degrees / 360 / 50)
    assert exposure.point_on_wave == pytest.approx(degrees, abs=360 / 64)


@pytest.mark.parametrize(("letter", "phases"), [("A", 3), ("E", 2), ("B", 1)])
def test_sag_energy(letter, phases):
    assert seen(dip(letter, 0.6), 0.5).sag_energy == pytest.approx(phases * (1 - 0.6**2) * 0.5, rel=0.03)


@pytest.mark.parametrize(
    ("level", "seconds", "itic", "semi"),
    [
        (0.48, 0.1, False, False),
        (0.52, 0.18, False, True),
        (0.52, 0.24, False, False),
        (0.68, 0.4, False, False),
        (0.72, 0.46, True, True),
        (0.72, 0.54, False, False),
        (0.82, 9, True, True),
        (0.82, 11, False, False),
        (1.18, 0.4, True, True),
        (1.18, 0.6, False, True),
        (1.22, 0.1, False, True),
    ],
)
def test_both_sides_of_the_standard_curves(level, seconds, itic, semi):
    exposure = seen(level * ABC, seconds)
    assert (exposure.inside_itic, exposure.inside_semi_f47) == (itic, semi)


def test_both_sides_of_an_own_curve():
    exposure = seen(0.6 * ABC, 0.2)
    assert exposure.rides_through([(0.25, 0.58), (np.inf, 0.85)])
    assert not exposure.rides_through([(0.25, 0.62), (np.inf, 0.85)])
    assert not exposure.rides_through([(0.15, 0.58), (np.inf, 0.85)])


def test_an_earth_fault_with_an_isolated_neutral_is_no_threat_to_a_drive():
    found = only(record(2, (0.3, 1.3, ABC - 0.95 * ABC[2]))[:3])
    assert (found.cause, found.phases) == ("fault", "CG")
    assert (found.exposure.residual, found.exposure.highest) == pytest.approx((1, 1), abs=0.02)
    assert found.exposure.inside_itic
    assert found.exposure.inside_semi_f47
