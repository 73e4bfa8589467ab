"""The nominal voltage that a file declares, or that its transformer's rating implies."""

import math
from typing import NamedTuple

from pqdcore._kernels.frames import holds
from pqdcore.recording import Channel
from pqdcore.survey.names import is_line_voltage, is_per_unit
from pqdcore.survey.profile import Profile
from pqdcore.survey.standard import PER_UNIT, TOLERANCE

AGREEMENT = 0.1  # A voltage further than this from a declared nominal would be an event.
MAX_LASTING_SWELL = 1.25
MIN_LASTING_SAG = 0.7
MIN_CAPTURED_SAG = 0.25  # in a record as short as a meter's capture of one event
CAPTURE_SECONDS = 3.0
MAX_RATED_SAG = 0.8  # Transformers are often rated this far above their network, so only less is a sag.


class Declared(NamedTuple):
    level: float
    source: str
    held: bool
    """Whether the record ever shows it. If not, the record lies inside one event."""


def declared_nominal(channel: Channel, estimate: float, profile: Profile, duration: float) -> Declared | None:
    """What the labels say, if the record bears it out. `estimate` is what the samples alone suggest."""
    lowest = MIN_CAPTURED_SAG if duration <= CAPTURE_SECONDS else MIN_LASTING_SAG
    if stated := channel.nominal:
        phase = stated / math.sqrt(3)
        if level := _agreeing([stated, phase, 3 * phase], estimate, profile, AGREEMENT):
            return Declared(level, "declared", True)
        inside = (one for one in (phase, stated) if lowest <= estimate / one < MAX_LASTING_SWELL)
        return Declared(level, "declared", False) if (level := next(inside, None)) else None
    if is_per_unit(channel):
        level = _agreeing(list(PER_UNIT), estimate, profile, AGREEMENT)
        return Declared(level, "declared", True) if level else None
    if not channel.rating:
        return None
    # Writers give the rating in volts or in kilovolts, whatever the channel's unit.
    rating = channel.rating * 1e3 ** round(math.log(estimate / channel.rating, 1e3))
    options = [rating] if is_line_voltage(channel) else [rating / math.sqrt(3), rating]
    # A rating is weaker evidence: a network that is run well above it only passes through it in a dip.
    clear = [one for one in options if estimate < (1 + TOLERANCE) * one]
    if level := _agreeing(clear, estimate, profile, TOLERANCE):
        return Declared(level, "declared by the transformer ratio", True)
    if lowest <= estimate / options[0] < MAX_RATED_SAG:
        return Declared(options[0], "declared by the transformer ratio", False)
    return None


def _agreeing(options: list[float], estimate: float, profile: Profile, tolerance: float) -> float | None:
    """The option that the estimate, or some part of the record, agrees with."""
    fitting = [option for option in options if abs(estimate / option - 1) < tolerance]
    # A sag passes through every lower level, so those prove nothing.
    held = [
        option
        for option in options
        if estimate < MAX_LASTING_SWELL * option and holds(profile.frames, option, tolerance)
    ]
    # An earth fault lifts one or two phases to the line voltage, but never all three.
    return next(iter(held + fitting if len(profile.levels) == 3 else fitting + held), None)
