"""What one recording is analysed with: the caller's choices, over those of a site file."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from pqdcore.detect.criteria import Thresholds, as_thresholds
from pqdcore.measure.instrument import Request
from pqdcore.measure.values import Interval
from pqdcore.model import Model, ModelLike, as_model
from pqdcore.recording import Recording
from pqdcore.site import Site, as_site
from pqdcore.sources import PathLike
from pqdcore.survey import Selection


@dataclass(frozen=True, eq=False)
class Options:
    """The frequency, the nominal and the channels are None where the survey is to find them."""

    frequency: float | None
    nominal: ArrayLike | None
    channels: Selection | None
    model: Model
    thresholds: Thresholds
    request: Request | None
    workers: int


def options_for(
    recording: Recording,
    *,
    frequency: float | None = None,
    nominal: ArrayLike | None = None,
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
        known.get("nominal") if nominal is None else nominal,
        known.get("channels") if channels is None else channels,
        as_model(model),
        as_thresholds(thresholds),
        None if interval is None else Request(interval, recording.start_time, lamp or known.get("lamp")),
        workers,
    )
