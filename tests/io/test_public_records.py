"""Records from real relays and recorders, against the `comtrade` package and independently derived levels."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

from pqdcore.io import read

if "PQDCORE_DATA" not in os.environ:
    pytest.skip("PQDCORE_DATA is not set", allow_module_level=True)
DATA = Path(os.environ["PQDCORE_DATA"])
RECORDS = sorted(path for path in (DATA / "comtrade").rglob("*") if path.suffix.lower() in (".cfg", ".cff"))


@pytest.mark.filterwarnings("ignore::Warning:comtrade")
@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.name)
def test_samples_equal_the_comtrade_package(path):
    comtrade = pytest.importorskip("comtrade")
    recording = read(path)
    if any("resampled" in note or "slow segment" in note for note in recording.notes):
        pytest.skip("the comtrade package returns the rows at their uneven times")
    try:
        peer = comtrade.load(str(path), encoding="latin-1", use_double_precision=True, use_numpy_arrays=True)
    except (ValueError, OSError):
        pytest.skip("the comtrade package cannot read this record")
    ours = recording.samples[:, ~np.isnan(recording.samples).all(axis=0)]
    # The package takes the 1991 code 999999 for a reading.
    recorded = ~np.isnan(ours).all(axis=1)
    np.testing.assert_array_equal(ours[recorded], np.array(peer.analog)[recorded])


def test_opening_levels_stand_above_the_noise_floor():
    with (DATA / "comtrade" / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    recordings = {name: read(DATA / name) for name in {row["file"] for row in rows}}
    assert recordings
    for row in rows:
        recording, channel = recordings[row["file"]], int(row["analog_channel"]) - 1
        cycle = recording.samples[channel, : round(recording.fs / float(row["frequency"]))]
        assert recording.fs == pytest.approx(float(row["fs"]), rel=2e-3)
        assert np.sqrt(np.mean(cycle**2)) == pytest.approx(float(row["opening_rms"]), rel=0.02)
        assert recording.details[channel].noise_floor < 0.1 * float(row["opening_rms"])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("comtrade/dparrini/sample_iso8859-1.cfg", "Estação de Medição"),
        ("comtrade/py3comtrade/xtz.cfg", "母线"),
        ("other_formats/terminal09.cfg", "расч"),
        ("csv/recorder/2019-01-10@11-19-59.991062.csv", "点号"),
    ],
)
def test_names_in_old_code_pages(name, words):
    recording = read(DATA / name)
    assert words in f"{recording.station} {recording.details} {recording.notes}"
