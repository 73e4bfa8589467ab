"""Measured recordings, against rule-derived levels."""

import csv

import pytest

import pqdcore
from pqdcore.event import RMS_KINDS


def test_deepest_sag_and_highest_swell(public_data):
    with (public_data / "comtrade/expected.tsv").open() as file:
        table = list(csv.DictReader(file, delimiter="\t"))
    for name in {row["file"] for row in table}:
        rows = [row for row in table if row["file"] == name]
        report, names = pqdcore.analyze(public_data / name), pqdcore.read(public_data / name).channels
        listed = {names[int(row["analog_channel"]) - 1]: float(row["opening_rms"]) for row in rows}
        assert {channel: report.nominal[channel] for channel in listed} == pytest.approx(listed, rel=0.06)
        # The table is per unit of each channel's opening, and not of the nominal.
        sizes = [
            size * report.nominal[channel] / listed[channel]
            for event in report.events
            if event.kind in RMS_KINDS
            for channel, size in event.magnitudes.items()
            if channel in event.channels and channel in listed
        ]
        for side, worst, limit in (("min", min, 0.9), ("max", max, 1.1)):
            low, high = (worst(float(row[f"{side}_pu_{end}"]) for row in rows) for end in ("from", "to"))
            if worst(low, limit) == limit:
                assert worst([*sizes, limit]) == limit, name
            else:
                assert low - 0.03 <= worst(sizes) <= high + 0.03, name


def test_the_steady_record_has_no_events(public_data):
    assert pqdcore.analyze(public_data / "comtrade/drewsilcock/real_1999_bin.cfg").events == []


def test_the_switching_transient_is_found(public_data):
    (event,) = pqdcore.analyze(public_data / "comtrade/ieeecomtrade/keating_1999.CFG").events
    assert event.kind == "oscillatory_transient"
    assert event.start == pytest.approx(0.022, abs=0.004)


def test_a_wrong_frequency_in_the_header_is_overruled(public_data):
    assert pqdcore.analyze(public_data / "comtrade/pnnl-atp/f1_1b274run.cfg").frequency == 60
