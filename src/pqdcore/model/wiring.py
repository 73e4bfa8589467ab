"""Which channels of a recording feed a trained model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pqdcore.circuit import Signal
from pqdcore.dsp.windows import SHORTEST
from pqdcore.errors import PQDError
from pqdcore.model.frozen import Model
from pqdcore.model.input_spec import InputSpec
from pqdcore.recording import Recording, default_names
from pqdcore.survey import Selection, Survey
from pqdcore.survey.choice import selected
from pqdcore.survey.excerpts import excerpts
from pqdcore.survey.names import declares_voltage
from pqdcore.survey.profile import Profile

Feed = tuple[Signal, ...]
"""The channels that a model judges, in its order."""

SLOWEST_SHARE = 0.4  # A recording needs this share of the model's samples a cycle.
AMPLE_SAMPLES_PER_CYCLE = 100  # So many serve any model.
FULL_RATE_SHARE = 0.95  # Below this share of the model's samples a cycle, the report has a note.
FULL_LENGTH_SHARE = 0.99  # Below this share of the model's window, the report has a note too.
LEEWAY = 10  # A channel with no nominal may lie outside the levels seen in training by this factor.
NOMINAL_LEEWAY = 2  # A channel that had one level in all of training may differ from it by this factor.


def wire(
    input_spec: InputSpec,
    recording: Recording,
    look: Callable[..., Survey],
    channels: Selection | None = None,
) -> tuple[Survey, list[Feed]]:
    """The recording's survey, and each group of channels that makes a window, in the model's order.

    `look` is `survey`, with the user's other options.
    """
    names = [channel.name for channel in input_spec.inputs]
    if input_spec.phases_only:
        plan = look(recording, channels=channels)
        fitting = [one.voltages for one in plan.circuits if input_spec.takes(len(one.voltages))]
        if fitting:
            return plan, [in_order(voltages, names) for voltages in fitting]
    if all(names) and recording.channels == default_names(len(names)) and channels is None:
        # An array's channels have no names of their own, so they take the model's.
        details = (
            replace(channel, name=name) for channel, name in zip(recording.details, names, strict=True)
        )
        recording = replace(recording, details=tuple(details))
    rows = _rows(names, recording, channels)
    plan = look(recording)
    return plan, [_mixed(input_spec, recording, plan, rows)]


def check_feed(model: Model, fs: float, frequency: float, duration: float = np.inf) -> list[str]:
    """Refuse samples too sparse or too few for the model. Returns notes on those that fall a little short."""
    has = fs / frequency
    wants = model.samples_per_cycle
    cycles = duration * frequency
    window = model.shape[-1] / wants
    if model.recipe:  # A scikit-learn estimator has none.
        wants /= model.recipe.innermost.settings.get("factor", 1)  # It has no use for what it decimates away.
    rate = f"the recording has {has:.4g} samples a cycle, and the model was trained on {wants:.4g}"
    length = f"the recording lasts {cycles:.3g} cycles, and the model's window {window:.3g}"
    if has < min(SLOWEST_SHARE * wants, AMPLE_SAMPLES_PER_CYCLE):
        raise PQDError(f"{rate}; train a model at this rate, or use the bundled one")
    if cycles < SHORTEST * window:
        raise PQDError(f"{length}; give at least {SHORTEST * window:.3g}, or train on shorter windows")
    notes = []
    if has < FULL_RATE_SHARE * wants:
        notes.append(f"{rate}; finer detail is lost on it")
    if cycles < FULL_LENGTH_SHARE * window:
        notes.append(f"{length}; its last cycle was repeated")
    return notes


def in_order(voltages: Feed, names: list[str]) -> Feed:
    """The voltages in the order of `names`, if those are their names."""
    own = {voltage.name.lower(): voltage for voltage in voltages}
    wanted = [name.lower() for name in names]
    return tuple(own[name] for name in wanted) if sorted(own) == sorted(wanted) else voltages


def _rows(names: list[str], recording: Recording, channels: Selection | None) -> list[int]:
    """The rows that feed a model whose channels have these `names`.

    They are the chosen `channels`, or else those with the same names. Unnamed channels take every row.
    """
    known = {name.lower() for name in recording.channels}
    if channels is not None:
        rows = selected(recording, channels)
        if {recording.channels[row].lower() for row in rows} == {name.lower() for name in names}:
            rows = selected(recording, names)
    elif all(name.lower() in known for name in names):
        rows = selected(recording, names)
    elif all(names):
        rows = []
    else:
        rows = list(range(len(recording.channels)))
    if len(rows) != len(names):
        listed = f" ({', '.join(names)})" if all(names) else ""
        raise PQDError(
            f"the model takes {len(names)} channels{listed}, and the recording has "
            f"{', '.join(recording.channels[:30])}; choose {len(names)} in the model's order (--channels), "
            "or train a model on these"
        )
    return rows


def _mixed(input_spec: InputSpec, recording: Recording, plan: Survey, rows: list[int]) -> Feed:
    """Phase voltages go in by their nominal. Other channels go in as they were recorded."""
    surveyed = plan.voltages
    feed = []
    raw = {}
    for row, wanted in zip(rows, input_spec.inputs, strict=True):
        if row in surveyed and (wanted.voltage or declares_voltage(recording.details[row])):
            feed.append(surveyed[row])
        else:
            feed.append(Signal(recording.channels[row], row))
            raw[row] = wanted
    if raw:
        peaks = np.sqrt(2) * Profile.of(excerpts(recording, list(raw), plan.frequency), plan.frequency).rms
        leeway = np.array([NOMINAL_LEEWAY if wanted.peak else LEEWAY for wanted in raw.values()])
        above = np.quantile(peaks, 0.1, axis=1) > leeway * [wanted.high for wanted in raw.values()]
        below = peaks.max(axis=1) * leeway < [wanted.low for wanted in raw.values()]
        if above.any() or below.all():
            row, wanted = list(raw.items())[above.argmax()]
            raise PQDError(
                f"{recording.channels[row]} peaks at about {np.median(peaks[above.argmax()]):.3g}, but in "
                f"training it lay between {wanted.low:.3g} and {wanted.high:.3g}; check its unit and the "
                "order of the channels"
            )
    return tuple(feed)
