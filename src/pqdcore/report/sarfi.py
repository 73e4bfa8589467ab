"""The SARFI indices of IEEE 1564: how often a site's loads saw a sag."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from datetime import UTC

from pqdcore.errors import PQDError
from pqdcore.event import in_one_zone
from pqdcore.incident import Exposure
from pqdcore.report.result import ReportData
from pqdcore.report.severity import seconds_below

LEVELS_PU = {"SARFI-90": 0.9, "SARFI-70": 0.7, "SARFI-50": 0.5, "SARFI-10": 0.1}
NAMES = (*LEVELS_PU, "SARFI-ITIC", "SARFI-SEMI")
LONGEST_SECONDS = 60.0  # What lasts longer is an outage or an undervoltage, and no sag.
JOIN_SECONDS = 60.0  # The usual choice: a process that one sag has stopped cannot be stopped by the next.


def sarfi(reports: Iterable[ReportData], *, within: float = JOIN_SECONDS) -> dict[str, int]:
    """Count the incidents below each level and beyond each curve, as a load between lines saw them.

    Parameters
    ----------
    reports : iterable of Report
        Usually of one site. The counts of several stations are added.
    within : float
        Incidents at one station that begin up to this many seconds after a counted one count with it.
        Recordings with no station or no clock are counted separately.

    Returns
    -------
    dict
        "SARFI-90", "SARFI-70", "SARFI-50", "SARFI-10", "SARFI-ITIC" and "SARFI-SEMI". They are counts and
        not rates, as triggered records do not tell how long a site was watched.

    Examples
    --------
    >>> sarfi([analyze("example.cfg")])["SARFI-70"]  # doctest: +SKIP
    1
    """
    if not within >= 0:
        raise PQDError(f"`within` must be 0 seconds or more; got {within}")
    sites: dict[Hashable, list[tuple[float, set[str]]]] = defaultdict(list)
    found = list(reports)
    times = in_one_zone([report.start_time for report in found])
    for number, report in enumerate(found):
        site: Hashable = number
        began = 0.0
        if report.station and (time := times[number]):
            site, began = report.station, time.replace(tzinfo=time.tzinfo or UTC).timestamp()
        sites[site] += [(began + one.start, indices(one.exposure)) for one in report.incidents]
    counts: Counter[str] = Counter()
    for incidents in sites.values():
        opened, counted = -math.inf, set[str]()
        for start, names in sorted(incidents, key=lambda pair: pair[0]):
            if names and start - opened > within:
                opened, counted = start, set()
            counts.update(names - counted)
            counted |= names
    return {name: counts[name] for name in NAMES}


def indices(exposure: Exposure) -> set[str]:
    """The indices that one incident counts in."""
    below = {name: seconds_below(exposure, level) for name, level in LEVELS_PU.items()}
    names = {name for name, seconds in below.items() if 0 < seconds <= LONGEST_SECONDS}
    if names or not any(below.values()):
        curves = {"SARFI-ITIC": exposure.inside_itic, "SARFI-SEMI": exposure.inside_semi_f47}
        names |= {name for name, inside in curves.items() if not inside}
    return names
