"""The name, phase, unit and nominal RMS of each waveform."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from pqdcore.io.pqdif import tags
from pqdcore.io.pqdif.series import Waveform
from pqdcore.io.text import decode
from pqdcore.recording import Channel

# The residual and the net sum are no phases, and are left out of analysis as the neutral is.
_PHASES = {1: "A", 2: "B", 3: "C", 4: "N", 5: "AB", 6: "BC", 7: "CA", 8: "N", 9: "N"}
_UNITS = {0: "", 6: "V", 7: "A", 8: "VA", 9: "W", 10: "var", 15: "Hz", 19: "%", 20: "pu"}
_VOLTAGE, _CURRENT = 1, 2
_LEVEL_SAMPLES = 1 << 14

Text = bytes | str


def labels(waveform: Waveform) -> tuple[Text, str, str]:
    """The name as stored, the unit and the phase."""
    definition = waveform.definition
    phase, measured = definition.integer(tags.PHASE), definition.integer(tags.QUANTITY_MEASURED)
    unit = _UNITS.get(waveform.units, "other")
    if measured > _VOLTAGE and unit in ("", "%", "pu"):
        unit = f"{unit} of {'current' if measured == _CURRENT else 'another quantity'}".removeprefix(" of ")
    letter = {_VOLTAGE: "V", _CURRENT: "I"}.get(measured, "")
    name = definition.text(tags.CHANNEL_NAME) or letter + _PHASES.get(phase, "").lower()
    return name, unit, _PHASES.get(phase, "")


def decode_all(texts: Iterable[Text], encoding: str | None) -> dict[Text, str]:
    """Decode a file's names together, as each alone is too short to show its encoding."""
    distinct = dict.fromkeys(texts)
    narrow = [text for text in distinct if isinstance(text, bytes)]
    joined = b"\n".join(b" ".join(text.split()) for text in narrow)
    decoded = dict(zip(narrow, decode(joined, encoding, "a channel name").split("\n"), strict=False))
    return {text: text if isinstance(text, str) else decoded.get(text, "") for text in distinct}


def rms_nominals(waveforms: Sequence[Waveform]) -> dict[tuple[float, float], float]:
    """The RMS that each declared nominal and transducer ratio stands for.

    A file does not say whether its nominal is RMS or peak, nor on which side of the transducer. The usual
    level of all the waveforms that declare it decides, so one record's dip cannot.
    """
    levels: dict[tuple[float, float], list[float]] = {}
    for waveform in waveforms:
        if waveform.nominal and (level := _level(waveform)):
            levels.setdefault((waveform.nominal, waveform.ratio), []).append(level)
    return {key: _fitting(*key, float(np.quantile(found, 0.75))) for key, found in levels.items()}


def _level(waveform: Waveform) -> float:
    """The RMS of a sine with the same crests."""
    sizes = np.abs(waveform.values.read(slice(_LEVEL_SAMPLES)))
    sizes = sizes[np.isfinite(sizes)]
    return float(np.quantile(sizes, 0.9)) / (math.sqrt(2) * math.sin(0.45 * math.pi)) if len(sizes) else 0.0


def _fitting(nominal: float, ratio: float, level: float) -> float:
    options = (nominal * side / crest for side in (1, ratio) for crest in (1, math.sqrt(2)))
    misses = {rms: min(abs(level - rms * line) / level for line in (1, 3**-0.5, 3**0.5)) for rms in options}
    best = min(misses, key=misses.__getitem__)
    return best if misses[best] < 0.1 else nominal


def describe(
    waveform: Waveform, texts: dict[Text, str], nominals: dict[tuple[float, float], float]
) -> Channel:
    name, unit, phase = labels(waveform)
    return Channel(texts[name], unit, phase, nominal=nominals.get((waveform.nominal, waveform.ratio)))
