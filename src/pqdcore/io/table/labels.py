"""Part a column's label, such as "Ua (kV)", "Ua/V" or "time_ms", into its name and its unit."""

import re

TIME_NAME = re.compile(
    r"^[tx]$|^x[-_ ]?(axis|value)$|^tout$|^domain$|time|zeit|temps|tiempo|tempo|czas"
    r"|epoch|elapsed|время|时间|時間",
    re.IGNORECASE,
)
_SECONDS = {
    r"s|se[ck]s?\.?|seconds?|sekunden?|секунды?|сек|с|秒": 1.0,  # noqa: RUF001
    r"m(s|se[ck]s?)|milli ?se[ck]\w*|millis|мс|毫秒": 1e-3,
    # A micro sign read in another code page is still the one letter beyond ASCII that can stand here.
    r"(u|[^\x00-\x7f])(s|se[ck]s?)|mi[ck]ro ?se[ck]\w*|micros|мкс|微秒": 1e-6,
    r"n(s|se[ck]s?)|nano ?se[ck]\w*|нс|纳秒": 1e-9,
    r"min|minutes?": 60.0,
}
_VOLTS = r"[kmк]?(?:v|volts?|в)(?:ac|rms|pk|peak)?"
_OTHER_UNITS = (
    # "Ua" and "Va" are phase voltages, not microamperes and volt-amperes.
    r"[kmµк]?(?:a|amps?|amperes?|а)|(?-i:uA)|[km]va|[km]?(?:w|var|wh|hz)"  # noqa: RUF001
    r"|p\.?u\.?|%|°[cf]?|deg ?c?|rad|rpm|nm|counts?|sequence"
)
UNIT = re.compile("|".join([*_SECONDS, _VOLTS, _OTHER_UNITS]), re.IGNORECASE)
_BRACKETED = re.compile(r"(.*?)\s*[(\[{<\uff08]\s*(?:in )?([^()\[\]]*?)\s*[)\]}>\uff09]")
_SUFFIXED = re.compile(r"(.+?)(\s*/\s*| in |_in_|, ?|[_ ])([^\s_/]+)")
_PHASE_LEAD = re.compile(r"^[uv](?![a-z]{3})|volt|phase|spann|tens|^(ch\w*|line)$", re.IGNORECASE)
_LAST_LETTER = re.compile(r"(.*)([a-z])(\W*)")
_PHASES = ("abc", "rst", "uvw")


def seconds_in(unit: str) -> float | None:
    return next((size for spelt, size in _SECONDS.items() if re.fullmatch(spelt, unit, re.IGNORECASE)), None)


def split_labels(labels: list[str]) -> list[tuple[str, str]]:
    """Each label's name and unit. One of a set such as U/R, U/S and U/T ends in its phase, not a unit."""
    spelt = {label.lower() for label in labels}
    return [(label, "") if _ends_in_phase(label.lower(), spelt) else _split(label) for label in labels]


def _ends_in_phase(label: str, labels: set[str]) -> bool:
    if not (match := _LAST_LETTER.fullmatch(label)):
        return False
    stem, letter, tail = match.groups()
    return any(letter in three and {stem + phase + tail for phase in three} <= labels for three in _PHASES)


def _split(label: str) -> tuple[str, str]:
    if (match := _BRACKETED.fullmatch(label)) and UNIT.fullmatch(match[2]):
        name, unit = match.groups()
        phase = unit in "Aa" and "(" in label and _PHASE_LEAD.search(name) and name[:2].lower() != "ch"
    elif (match := _SUFFIXED.fullmatch(label)) and UNIT.fullmatch(match[3]):
        name, joint, unit = match.groups()
        # After a space or an underscore, a lone letter is more often a phase: U_A, U_S, U_V, Bus_Us.
        letter = len(unit) == 1 or unit in ("Us", "US", "uA")
        volts = unit == "V" and not re.fullmatch(r"(?i)[uvi]|phase|voltage|current", name)
        phase = joint in "_ " and letter and not volts and not TIME_NAME.search(name)
    elif probe := re.fullmatch(r"([VI])\(.+\)", label):  # SPICE names a node.
        return label, "V" if probe[1] == "V" else "A"
    else:
        return label, label if len(label) > 1 and seconds_in(label) else ""
    # A voltage is never in seconds: "Va sec" is a secondary value.
    untimed = seconds_in(unit) and _PHASE_LEAD.search(name) and not TIME_NAME.search(name)
    return (label, "") if phase or untimed else (name, unit)
