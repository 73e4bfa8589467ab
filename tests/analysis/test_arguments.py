import numpy as np
import pytest

import pqdcore
from pqdcore import PQDError, Stream
from pqdcore.analysis.options import Keywords

FS = 6400
NAMES = ["Vc", "Va", "Vb"]
VOLTS = 325 * np.sin(2 * np.pi * (50 * np.arange(FS) / FS - np.array([[2], [0], [1]]) / 3))
LEVELS = {"Va": 229.0, "Vb": 230.0, "Vc": 231.0}


@pytest.mark.parametrize("channels", [np.int64(1), np.array(1), np.array([1]), range(1, 2), np.str_("ch2")])
def test_channels_may_be_numpy_values(channels):
    assert pqdcore.analyze(VOLTS, fs=FS, channels=channels).channels == ("ch2",)


@pytest.mark.parametrize("channels", [1.0, True, [None], [[0, 1]], b"Va"])
def test_other_channels_are_refused(channels):
    with pytest.raises(PQDError, match="channels is"):
        pqdcore.analyze(VOLTS, fs=FS, channels=channels)
    with pytest.raises(PQDError, match="channels is"):
        Stream(FS, channels=channels)


def test_a_nominal_goes_by_name():
    report = pqdcore.analyze(VOLTS, fs=FS, channels=NAMES, nominal=LEVELS | {"other": 1})
    assert report.nominal == LEVELS
    assert pqdcore.analyze(VOLTS, fs=FS, channels=NAMES, nominal=report.nominal) == report
    assert Stream(FS, 50, report.nominal, channels=NAMES).nominal == LEVELS
    assert Stream(FS, 50, report.nominal).channels == tuple(LEVELS)
    with pytest.raises(PQDError, match="no value for Vc"):
        pqdcore.analyze(VOLTS, fs=FS, channels=NAMES, nominal={"va": 230, "vb": 230})


@pytest.mark.parametrize("nominal", [[], {}, "230", [230, [230]], {"Va": None}, -1])
def test_a_bad_nominal_is_refused_alike_everywhere(nominal):
    for call in (
        lambda: Stream(FS, nominal=nominal),
        lambda: pqdcore.analyze(VOLTS, fs=FS, nominal=nominal),
        lambda: pqdcore.analyze_all([], nominal=nominal),
        lambda: pqdcore.analyze_joined([], nominal=nominal),
    ):
        with pytest.raises(PQDError, match="nominal"):
            call()


@pytest.mark.parametrize("function", [pqdcore.analyze_all, pqdcore.analyze_joined])
def test_a_misspelt_option_is_refused(function):
    with pytest.raises(TypeError, match="no option 'nominl'"):
        function([], nominl=230)


def test_the_typed_options_are_those_of_analyze():
    keywords = {name: pqdcore.analyze.__annotations__[name] for name in pqdcore.analyze.__kwdefaults__}
    assert Keywords.__annotations__ == keywords
