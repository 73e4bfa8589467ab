"""The SARFI indices of reports: how often the loads of a site saw a sag."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from pqdcore.errors import PQDError, Refusal
from pqdcore.event import clock_seconds, in_one_zone
from pqdcore.incident import Exposure
from pqdcore.report.result import ReportData
from pqdcore.standards.indices import SARFI_NAMES, count_sarfi

JOIN_SECONDS = 60.0  # The usual choice: a process that one sag has stopped cannot be stopped by the next.


def sarfi(reports: Iterable[ReportData | Refusal], *, within: float = JOIN_SECONDS) -> dict[str, int]:
    """Count the incidents below each level and beyond each curve, as a load between lines saw them.

    Parameters
    ----------
    reports : iterable of Report
        Usually of one station. The counts of several stations are added. Refusals are passed over.
    within : float
        Incidents at one station that begin up to this many seconds after a counted one count with it.
        Recordings with no station or no clock are counted separately.

    Returns
    -------
    dict
        "SARFI-90", "SARFI-70", "SARFI-50", "SARFI-10", "SARFI-ITIC" and "SARFI-SEMI". They are counts and
        not rates, as triggered recordings do not tell how long a site was watched.

    Examples
    --------
    >>> sarfi([analyze("example.cfg")])["SARFI-70"]  # doctest: +SKIP
    1
    """
    if not within >= 0:
        raise PQDError(f"`within` must be 0 seconds or more; got {within}")
    sites: dict[Hashable, list[tuple[float, Exposure]]] = defaultdict(list)
    found = [report for report in reports if isinstance(report, ReportData)]
    times = in_one_zone([report.start_time for report in found])
    for number, (report, time) in enumerate(zip(found, times, strict=True)):
        site = report.station if report.station and time else number
        began = clock_seconds(time) if report.station else 0.0
        sites[site] += [(began + incident.start, incident.exposure) for incident in report.incidents]
    counts: Counter[str] = Counter()
    for incidents in sites.values():
        counts += count_sarfi(incidents, within)
    return {name: counts[name] for name in SARFI_NAMES}
