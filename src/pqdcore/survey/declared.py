"""Weighing the nominal voltage that a file declares against the levels that the record holds."""

import math

from pqdcore.recording import Channel
from pqdcore.survey.names import is_per_unit
from pqdcore.survey.nominal import PER_UNIT_LEVELS
from pqdcore.survey.profile import Profile

AGREEMENT = 0.1
MAX_LASTING_SWELL = 1.25
MIN_LASTING_SAG = 0.7
MIN_CAPTURED_SAG = 0.25  # in a record as short as a meter's capture of one event
CAPTURE = 3.0  # seconds


def agreeing(channel: Channel, estimate: float, profile: Profile) -> float | None:
    """The declared nominal, as a phase or a line voltage, if the estimate or any part of the record fits."""
    if channel.nominal:
        options = [channel.nominal, channel.nominal / math.sqrt(3), channel.nominal * math.sqrt(3)]
    else:
        options = PER_UNIT_LEVELS.tolist() if is_per_unit(channel) else []
    fitting = [option for option in options if abs(estimate / option - 1) < AGREEMENT]
    # A sag passes through every lower level, so those prove nothing.
    held = [option for option in options if estimate < MAX_LASTING_SWELL * option and _holds(profile, option)]
    # An earth fault lifts one or two phases to the line voltage, but never all three.
    return next(iter(held + fitting if len(profile.rms) == 3 else fitting + held), None)


def _holds(profile: Profile, level: float) -> bool:
    return bool(((abs(profile.rms / level - 1) < AGREEMENT) & profile.live).all(axis=0).any())


def throughout_event(declared: float, estimate: float, duration: float) -> float | None:
    """The declared nominal, as it stands or as a line voltage, if the record can lie inside one event."""
    lowest = MIN_CAPTURED_SAG if duration <= CAPTURE else MIN_LASTING_SAG
    options = (declared / math.sqrt(3), declared)
    return next((option for option in options if lowest <= estimate / option < MAX_LASTING_SWELL), None)
