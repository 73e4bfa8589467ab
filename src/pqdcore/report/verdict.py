"""An assessment as a table: which checks a reader sees first, and in which words."""

from collections import Counter

from pqdcore.report import drawing, wording
from pqdcore.standards import Assessment, Check

MOST_CHECKS, MOST_NOTES = 25, 12
CLOSEST_HARMONICS = 3  # of those that pass
HEADINGS = ("Check", "Channel", "Statistic", "Value", "Limit", "Margin", "Result")
NUMBERS = ("Value", "Limit", "Margin")
RESULTS = {False: "Fail", None: "Not judged", True: "Pass"}
RESULT_COLOURS = {False: drawing.LIMIT_COLOUR, None: "#92600a", True: "#15803d"}
NAMES = {
    "frequency": "Frequency deviation",
    "frequency above": "Frequency above nominal",
    "frequency below": "Frequency below nominal",
    "magnitude": "Voltage deviation",
    "magnitude above": "Voltage above nominal",
    "magnitude below": "Voltage below nominal",
}
MARGIN_NOTE = "A value is that of the worst channel. The margin is the share of the limit that is left."


def ordered_checks(assessment: Assessment) -> list[Check]:
    """Failures, the worst first; then what could not be judged; then the rest, the closest first."""
    results = list(RESULTS)
    return sorted(
        assessment.checks, key=lambda one: (results.index(one.passed), one.passed is not None and one.margin)
    )


def leading_checks(assessment: Assessment) -> list[Check]:
    """Of single harmonics, only those that fail and the few that come closest."""
    checks = ordered_checks(assessment)
    closest = [check for check in checks if check.order and check.passed][:CLOSEST_HARMONICS]
    return [one for one in checks if one.passed is False or not one.order or one in closest][:MOST_CHECKS]


def cells(check: Check) -> list[str]:
    """One text for each of `HEADINGS`."""
    scale, unit = (1, "") if check.name == "flicker Plt" else (100, " %")
    value = margin = "\N{EN DASH}"
    if check.passed is not None:
        # A value that fails must not read the same as its limit.
        found, limit = scale * check.value, scale * check.limit
        digits = next((n for n in range(2, 6) if check.passed or round(found, n) > limit), 6)
        value = f"{found:.{digits}f}{unit}"
        margin = f"{100 * check.margin:+,.{int(abs(check.margin) < 0.1)}f} %".replace("-", "\N{MINUS SIGN}")
    name = NAMES.get(check.name, check.name[:1].upper() + check.name[1:])
    allowed = f"{scale * check.limit:g}{unit}"
    return [name, check.channel, check.statistic, value, allowed, margin, RESULTS[check.passed]]


def verdict_headline(assessment: Assessment) -> str:
    """The `assessment`'s standard and its verdict."""
    return f"{assessment.standard} \N{EM DASH} {assessment.verdict}"


def tally(checks: list[Check]) -> str:
    """How many of the `checks` failed, were not judged and passed, in words."""
    counts = Counter(check.passed for check in checks)
    words = {False: "failed", None: "not judged", True: "passed"}
    return ", ".join(f"{counts[result]:,} {word}" for result, word in words.items() if counts[result])


def other_checks(assessment: Assessment) -> str:
    """What `leading` leaves out, if anything."""
    shown = set(map(id, leading_checks(assessment)))
    return tally([check for check in assessment.checks if id(check) not in shown])


def verdict_summary(assessment: Assessment) -> str:
    """The tally of an `assessment`, and how long was measured."""
    text = f"Checks: {tally(assessment.checks)}. Measured: {wording.length(assessment.duration)}."
    return text + " The standard asks for a week, so this is only indicative." * assessment.indicative


def verdict_notes(assessment: Assessment) -> list[str]:
    """The first notes of an `assessment` as sentences, and a count of the rest."""
    lines = [f"Note: {note}." for note in assessment.notes[:MOST_NOTES]]
    more = len(assessment.notes) - MOST_NOTES
    return lines + [f"And {more:,} more notes."] * (more > 0)
