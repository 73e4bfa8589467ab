"""The verdict of a standard on each site, and on all of them together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np

from pqdcore._utils import json_types
from pqdcore._utils.checks import require_positive
from pqdcore._utils.display import Section, Shown
from pqdcore.circuit import Connection
from pqdcore.errors import PQDError, Refusal, some
from pqdcore.measure.values import MIN_LIVE_PU, Measurements, slots_of
from pqdcore.standards import en50160, ieee519
from pqdcore.standards.judging import MIN_COVERAGE, Check
from pqdcore.standards.sites import TEN_MINUTES, CircuitTimeline, MeasuredReport, timelines

Judged = MeasuredReport | Measurements
Standard = Literal["en50160", "en50160-lv", "en50160-mv", "en50160-hv", "ieee519"]
STANDARDS = get_args(Standard)
MAX_NAMED_CHECKS = 6
UNJOINED = (
    "files without a clock are not joined, so intervals that their ends cut short are not judged; "
    "if they are consecutive, join them with --start-time (start_time= of analyze_joined)"
)


@dataclass(frozen=True, repr=False)
class Assessment(Shown):
    """The verdict of one standard, with its checks. It follows the standard, but is not a certificate.

    Attributes
    ----------
    standard
        The name and the edition, such as "EN 50160:2010, LV".
    checks
        A `Check` for each limit, of all the sites.
    duration
        The seconds for which a live supply was measured, at the site with the shortest time.
    notes
        What was assumed, left out or could not be judged.
    timelines
        The values behind the checks, for each site.
    indicative
        Whether the values span less than the week that the standard asks for.
    source
        The site's name, if there is only one site.
    parts
        The assessment of each site, if there are several. `sites` gives them in either case.
    """

    standard: str
    checks: list[Check]
    duration: float
    notes: list[str]
    timelines: list[CircuitTimeline] = field(compare=False)
    indicative: bool = True
    source: str = ""
    parts: tuple["Assessment", ...] = ()

    @property
    def sites(self) -> tuple["Assessment", ...]:
        """The assessment of each site. A site is a station, its channels, its folder and its options."""
        return self.parts or (self,)

    @property
    def passed(self) -> bool | None:
        """False if any check fails, None if none fails but one has too little data, and else True."""
        results = {check.passed for check in self.checks}
        if False in results:
            return False
        return None if None in results else True

    @property
    def verdict(self) -> str:
        """The outcome in words: "compliant", "not compliant" or "incomplete".

        For less than a week it is "indicative: within the limits", "indicative: outside the limits" or
        "indicative: incomplete".
        """
        if self.indicative:
            outcomes = {True: "within the limits", False: "outside the limits", None: "incomplete"}
            return f"indicative: {outcomes[self.passed]}"
        return {True: "compliant", False: "not compliant", None: "incomplete"}[self.passed]

    def to_dict(self) -> dict[str, Any]:
        """The verdict, the notes, the checks and the sites, ready for `json.dumps`."""
        facts = ("standard", "verdict", "indicative", "passed", "duration", "notes")
        checks = [check.to_dict() for check in self.checks]
        sites = [
            {name: getattr(site, name) for name in ("source", *facts)}
            | {"channels": site.timelines[0].recorded.channels}
            for site in self.sites
        ]
        found = {name: getattr(self, name) for name in facts}
        return json_types.to_dict(found) | {"checks": checks} | json_types.to_dict({"sites": sites})

    def _headline(self) -> str:
        return f"Assessment by {self.standard}: {self.verdict}"

    def _sections(self) -> list[Section]:
        def row(check: Check) -> tuple[str, ...]:
            result = "passed" if check.passed else "failed"
            return check.name, result, f"{check.value:.4g}", f"{check.limit:.4g}", check.channel

        judged = [check for check in self.checks if check.passed is not None]
        judged.sort(key=lambda check: check.margin)
        facts = {
            "Sites": some([site.source for site in self.sites], 3),
            "Measured": f"{self.duration / 3600:.4g} h",
            "Checks not judged": some([check.name for check in self.checks if check.passed is None], 4),
        }
        return [
            Section.of_facts(facts),
            Section.of("Checks", ("Name", "Result", "Value", "Limit", "Channel"), judged, row),
            Section.of("Notes", (), self.notes, lambda note: [note]),
        ]


def assess(
    reports: Judged | Iterable[Judged | Refusal | None],
    standard: Standard = "en50160",
    *,
    isc: float | None = None,
    il: float | None = None,
    as_recorded: bool = False,
) -> Assessment:
    """Judge measurements by a standard.

    Parameters
    ----------
    reports : Report or Measurements, or several
        Reports from `analyze` with any `interval`, values from `read_trends`, or a stream's values of up to
        10 minutes. Those of one site join into one timeline. Refusals among them become notes.
    standard : "en50160", "en50160-lv", "en50160-mv", "en50160-hv" or "ieee519"
        Plain "en50160" takes the level from the nominal voltage.
    isc, il : float, optional
        For IEEE 519's currents: the short-circuit current and the maximum demand current, in the unit of the
        current's samples.
    as_recorded : bool
        EN 50160 judges MV and HV between lines, so three voltages to earth are read again and measured so.
        True judges them to earth, and needs no samples.

    Returns
    -------
    Assessment
        The verdict of the worst site. Its `sites` has the assessment of each.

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
        if isc is None or il is None:
            raise PQDError("give both isc and il, since the limits of the currents depend on their ratio")
        isc = require_positive("isc", isc)
        il = require_positive("il", il)
    results = list(_flattened(reports))
    refusals = [f"{one.source} was refused: {one.reason}" for one in results if isinstance(one, Refusal)]
    measured = _without_empties([result for result in results if not isinstance(result, Refusal)])
    if not measured or not all(isinstance(one, Measurements) or one.summaries for one in measured):
        raise PQDError('there are no measurements to judge; analyse with an interval, as in interval="10min"')
    sites = [_judged(line, standard, isc, il, as_recorded) for line in timelines(measured)]
    if len(sites) == 1:
        return replace(sites[0], notes=refusals + sites[0].notes)
    return _together(sites, refusals)


def _flattened(given: Any) -> Iterator[Any]:
    """`read_trends` gives a list, and a stream's `latest` may be None."""
    if isinstance(given, Measurements | Refusal) or hasattr(given, "summaries"):
        yield given
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes):
        for part in given:
            yield from _flattened(part)
    elif given is not None:
        raise PQDError("assess takes reports and measurements; get them from analyze or read_trends")


def _without_empties(results: list[Judged]) -> list[Judged]:
    """The empty values of a stream that is still learning would pass for a site of their own.

    If all are empty, the last one stays if it has a nominal, and the verdict is incomplete.
    """
    empties = [one for one in results if isinstance(one, Measurements) and not len(one)]
    if len(empties) < len(results):
        return [one for one in results if not isinstance(one, Measurements) or len(one)]
    return [one for one in empties[-1:] if any(one.circuit.nominal)]


def _judged(
    line: CircuitTimeline, standard: Standard, isc: float | None, il: float | None, as_recorded: bool
) -> Assessment:
    """The verdict on one site."""
    notes: list[str] = []
    name = ieee519.EDITION
    if standard == "ieee519":
        found = list(ieee519.checks(line, isc, il, notes))
    else:
        level = en50160.LEVELS.get(standard.partition("-")[2]) or en50160.choose_level(line, notes)
        if (level.between_lines or line.recorded.connection == Connection.DELTA) and not as_recorded:
            line = line.between_lines()
        found = list(en50160.checks(line, level, notes))
        name = f"{en50160.EDITION}, {level.name}"
    checks = [replace(check, source=line.source) for check in found]
    # Without a voltage, no other reason for an unjudged check matters.
    notes = no_voltage_notes(line.ten_minutes) or [*notes, *_unjudged_notes(checks), *_value_notes(line)]
    notes += line.ten_minutes.notes
    is_short = not line.weeks.is_week
    return Assessment(name, checks, line.duration, list(dict.fromkeys(notes)), [line], is_short, line.source)


def _together(sites: list[Assessment], refusals: list[str]) -> Assessment:
    """The verdict on several sites. One site that is not compliant settles it.

    A note that only some sites have begins with the name of its site.
    """
    edition = sites[0].standard.partition(", ")[0]
    levels = " and ".join(dict.fromkeys(site.standard.partition(", ")[2] for site in sites))
    shared = set(sites[0].notes).intersection(*(site.notes for site in sites))
    notes = [note if note in shared else f"{site.source}: {note}" for site in sites for note in site.notes]
    is_settled = any(site.verdict == "not compliant" for site in sites)
    return Assessment(
        standard=f"{edition}, {levels}" if levels else edition,
        checks=[check for site in sites for check in site.checks],
        duration=min(site.duration for site in sites),
        notes=list(dict.fromkeys(refusals + notes)),
        timelines=[site.timelines[0] for site in sites],
        indicative=not is_settled and any(site.indicative for site in sites),
        parts=tuple(sites),
    )


def no_voltage_notes(values: Measurements) -> list[str]:
    """The note for a site whose voltages are all dead in every value, if it is one."""
    circuit = values.circuit
    volts = values.rms[:, : len(circuit.voltages)]
    amperes = values.rms[:, len(circuit.voltages) :]
    if np.isnan(volts).all() or np.nanmax(volts / circuit.nominal) >= MIN_LIVE_PU:
        return []
    highest = f"{np.nanmax(volts):.3g} {circuit.unit}".strip()
    note = f"there is no voltage to judge: no value of {', '.join(circuit.channels)} is above {highest}"
    if (amperes > 0).any():
        current = f"{np.nanmax(amperes):.3g} {circuit.current_unit}".strip()
        note += f", while the current reaches {current}"
    return [f"{note}; check the wiring and the fuses of the meter's voltage inputs, and the nominal"]


def _unjudged_notes(checks: list[Check]) -> list[str]:
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for check in checks:
        if check.passed is None:
            reasons[f"not judged, as {_why_undecided(check)}"][check.name] = None
        elif check.passed and check.unjudged:
            hours = f"{check.unjudged / 3600:,.1f} h"
            reasons[f"passed, but {hours} of the values lie in no week with enough values"][check.name] = None
    return [f"{reason}: {some(list(names), MAX_NAMED_CHECKS)}" for reason, names in reasons.items()]


def _why_undecided(check: Check) -> str:
    if not check.coverage:
        return "there are no values that count"
    if check.coverage < MIN_COVERAGE:
        return f"too few values count (a week needs them for {100 * MIN_COVERAGE:g} % of its time)"
    return "the values do not show whether the limit was kept"


def _value_notes(line: CircuitTimeline) -> list[str]:
    """Which values do not count, which are missing, and which stand twice."""
    values = line.ten_minutes
    slots = slots_of(values, TEN_MINUTES)
    distinct = len(np.unique(slots))
    counts = {
        "are partial, and are left out": (~line.is_whole).sum(),
        "are flagged, and are left out": (line.is_whole & ~line.shows_level).sum(),
        "hold the edge of a lasting sag or swell, and count only for the magnitude and the frequency": (
            line.shows_level & ~line.is_steady
        ).sum(),
        "lie in a lasting sag or swell, and count although they are flagged": (
            line.is_steady & values.lasting
        ).sum(),
        "have the time of another value, as when the clocks go back, and both count": len(slots) - distinct,
    }
    notes = [
        f"{count:,} of {len(values):,} 10-minute values {fate}" for fate, count in counts.items() if count
    ]
    if line.is_unjoined:
        notes.append(UNJOINED)
    elif len(slots):
        absent = int(np.ptp(slots) + 1 - distinct)
        if absent:
            notes.append(f"{absent:,} 10-minute intervals between the first and the last have no value")
    return notes
