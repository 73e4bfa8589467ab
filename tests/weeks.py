"""Weeks of made-up 10-minute values, for tests of the verdict to spoil."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np

import pqdcore
from pqdcore.measure.summary import Day
from waves import mains, time

TICK = datetime(2030, 1, 1, tzinfo=UTC)
WEEK = 1008  # 10-minute values
LV, MV, HV = 230, 11_500, 63_500


def analysed(x, fs=6400, **options):
    names = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"][: len(x)]
    return pqdcore.analyze(x, fs=fs, channels=names, interval="10min", **{"frequency": 50} | options)


@cache
def second(volts, currents):
    return analysed(mains(time(1), *[volts] * 3, *[100] * currents), nominal=volts, start_time=TICK)


class Record:
    """A healthy supply of `count` 10-minute values, for a test to spoil."""

    def __init__(self, volts=LV, count=WEEK, currents=0):
        self.volts, self.template = volts, second(volts, currents)
        one = self.template.summaries[0].ten_minutes
        self.values = replace(one, table=one.table.repeat(count, axis=0))
        self.column, starts = self.values.column, 600.0 * np.arange(count)[:, None]
        self.column("count")[:], self.column("start")[:], self.column("stop")[:] = 3000, starts, starts + 600
        self.frequencies = np.tile([0, 10.0, 50, 0], (60 * count, 1))
        self.frequencies[:, 0] = 10 * np.arange(60 * count)
        (day,) = self.template.summaries[0].days.values()
        left = range(200 * count, 0, -28_800)
        self.days = {
            n: Day(min(own, 28_800), day.highest[..., :1].repeat(300, 2)) for n, own in enumerate(left)
        }

    def magnitude(self, rows, level):
        self.column("rms")[rows, 1] = (level * self.volts) ** 2

    def harmonic(self, rows, order, size, channel=1):
        self.column("harmonics")[rows, 51 * channel + order] = size**2

    def flag(self, rows, seconds=0.2, lost=False):
        self.column("flagged")[rows] = 1
        self.column("interrupted")[rows] = lost
        self.column("lasting")[rows] = seconds > 60
        self.column("disturbed")[rows] = seconds / 600

    def report(self, **changes):
        # These values are made up, so there are no samples to measure again.
        made = {"ten_minutes": replace(self.values, ten_seconds=self.frequencies), "days": self.days}
        summary = replace(self.template.summaries[0], **made, between_lines=None)
        return replace(self.template, summaries=[summary], duration=600 * len(self.values), **changes)

    def assess(self, *standard, **options):
        return pqdcore.assess(self.report(), *standard, **options)


def failed(assessment):
    return [check.name for check in assessment.checks if check.passed is False]
