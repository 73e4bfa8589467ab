"""One recording, cut into the files that a recorder would write."""

from dataclasses import replace
from datetime import datetime, timedelta

from pqdcore import synth
from pqdcore.io.comtrade import write
from pqdcore.recording import ArraySource

FS = 6400
BEGAN = datetime(2030, 1, 7, 8)


def supply(*disturbances, duration=12, **options):
    made = synth.recording([synth.Disturbance(*one) for one in disturbances], duration=duration, **options)
    return replace(made, start_time=BEGAN, station="North")


def cut(whole, path, start, stop, late=0.0):
    """Write the seconds from `start` to `stop`, stamped by a clock that is `late`."""
    samples = whole.samples[:, round(start * whole.fs) : round(stop * whole.fs)]
    began = BEGAN + timedelta(seconds=start + late)
    return write(replace(whole, source=ArraySource(samples), start_time=began), path)
