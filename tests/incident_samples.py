"""Incidents and reports made by hand, so that their tests do not depend on the rules of diagnosis."""

from dataclasses import replace
from datetime import datetime
from functools import cache

from pqdcore import analyze, synth
from pqdcore.incident import Exposure, Fault, Incident, timed

NOON = datetime(2030, 1, 7, 12)
FAULT = Fault(0.55, 0.058, True, 900.0, ("tripped",), "A")


def exposure(residual=0.0, highest=1.0, seconds=1.0):
    below = tuple(seconds * (step / 100 > residual) for step in range(100))
    return Exposure(residual, highest, None, None, None, None, 0.0, False, below)


def incident(start=1.0, **fields):
    made = Incident(start, 0.1, "fault", "CAG", "downstream", "because", (), ("Va",), FAULT, exposure(), {})
    return replace(made, **fields)


@cache
def _quiet():
    return analyze(synth.recording([], duration=1))


def report(source, *incidents, clock=NOON, station=""):
    """An incident may be given as its start."""
    made = [one if isinstance(one, Incident) else incident(one) for one in incidents]
    return replace(_quiet(), source=source, station=station, start_time=clock, incidents=timed(made, clock))
