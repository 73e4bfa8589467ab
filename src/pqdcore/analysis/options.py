"""What one recording is analysed with: the caller's choices, over those of a site file."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypedDict

from pqdcore._utils.checks import (
    ChannelChoice,
    Nominal,
    checked_channels,
    checked_nominal,
    require_positive,
    require_time,
    require_workers,
)
from pqdcore.analysis.site import Site, as_site
from pqdcore.analysis.sources import PathLike
from pqdcore.detect.criteria import Thresholds, as_thresholds
from pqdcore.measure.instrument import Request
from pqdcore.measure.values import Interval
from pqdcore.model import Model, ModelLike, as_model
from pqdcore.recording import Recording
from pqdcore.survey import Selection


class AnalysisOptions(TypedDict, total=False):
    """The keywords of `analyze`, for the functions that pass them on."""

    fs: float | None
    frequency: float | None
    nominal: Nominal | None
    channels: ChannelChoice | None
    model: ModelLike
    thresholds: Thresholds | Mapping[str, float] | None
    site: Site | PathLike | None
    interval: Interval | None
    start_time: datetime | None
    lamp: int | None
    encoding: str | None
    workers: int


def checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `analyze`, for many files. What would fail on every file is refused at once."""
    if unknown := options.keys() - AnalysisOptions.__annotations__.keys():
        known = ", ".join(AnalysisOptions.__annotations__)
        raise TypeError(f"analyze has no option {min(unknown)!r}; choose from {known}")
    for name in ("fs", "frequency"):
        if options.get(name) is not None:
            require_positive(name, options[name])
    require_workers(options.get("workers", 1))
    require_time(options.get("start_time"))
    if options.get("interval") is not None:
        Request(options["interval"], lamp=options.get("lamp"))
    if not isinstance(options.get("thresholds"), Mapping):  # A site file may complete a mapping.
        as_thresholds(options.get("thresholds"))
    return dict(options) | {
        "nominal": checked_nominal(options.get("nominal")),
        "channels": checked_channels(options.get("channels")),
    }


@dataclass(frozen=True, eq=False)
class Options:
    """The frequency, the nominal and the channels are None where the survey is to find them."""

    frequency: float | None
    nominal: Nominal | None
    channels: Selection | None
    model: Model
    thresholds: Thresholds
    request: Request | None
    workers: int


def options_for(
    recording: Recording,
    *,
    frequency: float | None = None,
    nominal: Nominal | None = None,
    channels: Selection | None = None,
    model: ModelLike = None,
    thresholds: Thresholds | Mapping[str, float] | None = None,
    site: Site | PathLike | None = None,
    interval: Interval | None = None,
    lamp: int | None = None,
    workers: int = 1,
) -> Options:
    known = as_site(site).options(recording.name, recording.station)
    if isinstance(thresholds, Mapping | None):
        thresholds = {**known.get("thresholds", {}), **(thresholds or {})}
    return Options(
        known.get("frequency") if frequency is None else frequency,
        known.get("nominal") if nominal is None else checked_nominal(nominal),
        known.get("channels") if channels is None else channels,
        as_model(model),
        as_thresholds(thresholds),
        None if interval is None else Request(interval, recording.start_time, lamp or known.get("lamp")),
        workers,
    )
