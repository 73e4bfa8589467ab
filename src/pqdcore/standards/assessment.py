"""The verdict of a standard on some reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from pqdcore._utils import json_types
from pqdcore._utils.checks import require_positive
from pqdcore.errors import PQDError, Refusal
from pqdcore.standards import en50160, ieee519
from pqdcore.standards.judging import WEEK_SECONDS, Check, CircuitTimeline, MeasuredReport, timelines

Standard = Literal["en50160", "en50160-lv", "en50160-mv", "en50160-hv", "ieee519"]
STANDARDS = get_args(Standard)
# This share of a week counts as a whole one, since the first and the last interval may be partial.
MIN_PERIOD_SHARE = 0.999
UNJOINED = (
    "files without a clock are not joined, so intervals that their ends cut short are not judged; "
    "if they are consecutive, join them with --start-time (start_time= of analyze_joined)"
)


@dataclass(frozen=True)
class Assessment:
    """The checks of one standard. It follows the standard's definitions, and is no certificate.

    Attributes
    ----------
    standard
        Its name and edition.
    checks
        Each limit, with its outcome.
    duration
        The seconds that were measured, on the circuit with the fewest.
    notes
        What was assumed or left out.
    timelines
        The values behind the checks, for each circuit.
    """

    standard: str
    checks: list[Check]
    duration: float
    notes: list[str]
    timelines: list[CircuitTimeline] = field(repr=False, compare=False)

    @property
    def indicative(self) -> bool:
        """Whether the record is shorter than the week that the standard asks for."""
        return self.duration < MIN_PERIOD_SHARE * WEEK_SECONDS

    @property
    def passed(self) -> bool | None:
        """False if any check fails. Else None if any has too little data."""
        results = {check.passed for check in self.checks}
        if False in results:
            return False
        return None if None in results else True

    @property
    def verdict(self) -> str:
        """Only a whole week in which every check passes is "compliant"."""
        if self.indicative:
            outcomes = {True: "within the limits", False: "outside the limits", None: "incomplete"}
            return f"indicative: {outcomes[self.passed]}"
        return {True: "compliant", False: "not compliant", None: "incomplete"}[self.passed]

    def to_dict(self) -> dict[str, Any]:
        """Ready for `json.dumps`."""
        facts = ("standard", "verdict", "indicative", "passed", "duration", "notes")
        checks = [check.to_dict() for check in self.checks]
        return json_types.to_dict({name: getattr(self, name) for name in facts}) | {"checks": checks}


def assess(
    reports: MeasuredReport | Iterable[MeasuredReport | Refusal],
    standard: Standard = "en50160",
    *,
    isc: float | None = None,
    il: float | None = None,
    as_recorded: bool = False,
) -> Assessment:
    """Judge measurements by a standard.

    Parameters
    ----------
    reports : Report, or several
        From `analyze` with any `interval`. Those of one station and the same channels join into one timeline.
        Refusals among them become notes.
    standard : "en50160", "en50160-lv", "en50160-mv", "en50160-hv" or "ieee519"
        Plain "en50160" takes the level from the nominal voltage.
    isc, il : float, optional
        For IEEE 519's currents: the short-circuit current and the maximum demand current, in the unit of the
        current's samples.
    as_recorded : bool
        EN 50160 judges MV and HV between lines, so three voltages to earth are read again and measured so.
        True judges them to earth, and needs no samples.

    Examples
    --------
    >>> report = pqdcore.analyze(pqdcore.synth.recording([], duration=70), nominal=230, interval="10min")
    >>> pqdcore.assess(report).verdict
    'indicative: within the limits'
    """
    if standard not in STANDARDS:
        raise PQDError(f"unknown standard {standard!r}; choose from {', '.join(STANDARDS)}")
    if isc is not None or il is not None:
        if standard != "ieee519":
            raise PQDError("isc and il are for the currents of ieee519; leave them out")
        isc = require_positive("isc", isc)
        il = require_positive("il", il)
    results = list(reports) if isinstance(reports, Iterable) else [reports]
    notes = [f"{one.source} was refused: {one.reason}" for one in results if isinstance(one, Refusal)]
    measured = [result for result in results if not isinstance(result, Refusal)]
    if not measured or not all(report.summaries for report in measured):
        raise PQDError('there are no measurements to judge; analyse with an interval, as in interval="10min"')
    checks = []
    levels = []
    lines = []
    for line in timelines(measured):
        if line.is_unjoined:
            notes.append(UNJOINED)
        if standard == "ieee519":
            found = ieee519.checks(line, isc, il, notes)
        else:
            level = en50160.LEVELS.get(standard.partition("-")[2]) or en50160.level_of(line, notes)
            if level.between_lines and not as_recorded:
                line = line.between_lines()
            found = en50160.checks(line, level, notes)
            levels.append(level.name)
        lines.append(line)
        checks += [replace(check, source=line.source) for check in found]
    name = f"{en50160.EDITION}, {' and '.join(dict.fromkeys(levels))}" if levels else ieee519.EDITION
    duration = min(_measured_seconds(line) for line in lines)
    return Assessment(name, checks, duration, list(dict.fromkeys(notes)), lines)


def _measured_seconds(line: CircuitTimeline) -> float:
    """Flagged values count as time measured, unless they are most of the record or lack a voltage."""
    values = line.ten_minutes if len(line.judged) > len(line.ten_minutes) / 2 else line.judged
    missing = np.isnan(values.rms[:, : len(values.circuit.voltages)]).any(axis=1)
    return float(values.duration[~missing].sum())
