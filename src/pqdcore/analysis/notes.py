"""What a report says of how its recording was analysed."""

from pqdcore.analysis.engine import Engine
from pqdcore.measure.instrument import Instrument
from pqdcore.model.input_spec import InputSpec
from pqdcore.model.wiring import Feed
from pqdcore.survey import Survey


def clipping_notes(engines: list[Engine]) -> list[str]:
    if not (names := ", ".join(dict.fromkeys(name for engine in engines for name in engine.clipped))):
        return []
    return [f"the recorder clipped {names}; there, magnitudes are lower bounds and shapes are not assessed"]


def lamp_notes(instruments: list[Instrument]) -> list[str]:
    assumed = {
        (one.latest.lamp, one.lamp_source): 0 for one in instruments if one.lamp_source.startswith("assumed")
    }
    return [
        f"flicker is weighted for the {lamp} V lamp, {source}; give another with --lamp"
        for lamp, source in assumed
    ]


def model_notes(input_spec: InputSpec, plan: Survey, feeds: list[Feed]) -> list[str]:
    fed = [signal.name for feed in feeds for signal in feed]
    notes = [f"the trained model judged {', '.join(fed)}"]
    if unfed := [name for phases in plan.circuits for name in phases.channels if name not in fed]:
        notes.append(f"only the RMS and THD of {', '.join(unfed)} were assessed")
    if not input_spec.normal:
        notes.append("the model has no normal class, so it gives every disturbance one of its labels")
    return notes
