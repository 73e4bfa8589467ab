"""What a recording or a stream is analysed with: the caller's choices, over those of a site file."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypedDict, Unpack

from pqdcore._utils.checks import (
    ChannelChoice,
    Nominal,
    checked_channels,
    checked_nominal,
    require_positive,
    require_time,
    require_workers,
)
from pqdcore.analysis.engine import Engine
from pqdcore.analysis.site import Site, as_site
from pqdcore.circuit import Circuit
from pqdcore.detect.criteria import Settings, Thresholds, as_thresholds, visible_kinds
from pqdcore.detect.custom import CustomDetector
from pqdcore.detect.detector import Detector
from pqdcore.detect.rms import RmsDetector
from pqdcore.detect.waveform import WaveformDetector
from pqdcore.errors import PQDError
from pqdcore.event import SHAPE_KINDS, time_after
from pqdcore.io import PathLike
from pqdcore.measure.base import require_carrier
from pqdcore.measure.flicker import require_lamp
from pqdcore.measure.instrument import Request, require_interval
from pqdcore.measure.values import Interval
from pqdcore.model import Model, ModelLike, as_model
from pqdcore.model.wiring import Feed
from pqdcore.recording import Recording
from pqdcore.survey.stated import NOTHING_STATED, WIRING_KEYS, StatedWiring


class Keywords(TypedDict, total=False):
    """The keywords of `analyze`, as a caller may give them."""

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
    signalling: float | None
    encoding: str | None
    workers: int


@dataclass(frozen=True, eq=False)
class Options:
    """The keywords of `analyze`, checked. What is None is taken from the recording."""

    fs: float | None
    frequency: float | None
    nominal: Nominal | None
    channels: list[str | int] | None
    own_model: Model | None
    """It is None for the bundled model, which then need not travel to other processes."""
    own_thresholds: Thresholds | Mapping[str, float] | None
    """A mapping holds only those that the caller changed, so a site file can still give the others."""
    site: Site
    interval: Interval | None
    start_time: datetime | None
    lamp: int | None
    signalling: float | None
    encoding: str | None
    workers: int
    wiring: StatedWiring = NOTHING_STATED
    """Only a site file gives it."""
    clock_offset: float = 0.0
    """The seconds that a site file has taken off the recording's own clock."""

    @classmethod
    def of(cls, **given: Unpack[Keywords]) -> "Options":
        """Refuse at once whatever would fail on every recording."""
        if unknown := given.keys() - Keywords.__annotations__.keys():
            known = ", ".join(Keywords.__annotations__)
            raise TypeError(f"analyze has no option {min(unknown)!r}; choose from {known}")
        fs = given.get("fs")
        frequency = given.get("frequency")
        model = given.get("model")
        options = cls(
            fs=None if fs is None else require_positive("the sample rate fs", fs),
            frequency=None if frequency is None else require_positive("the frequency", frequency),
            nominal=checked_nominal(given.get("nominal")),
            channels=checked_channels(given.get("channels")),
            own_model=None if model is None else as_model(model),
            own_thresholds=given.get("thresholds"),
            site=as_site(given.get("site")),
            interval=require_interval(given.get("interval")),
            start_time=require_time(given.get("start_time")),
            lamp=require_lamp(given.get("lamp")),
            signalling=require_carrier(given.get("signalling")),
            encoding=given.get("encoding"),
            workers=given.get("workers", 1),
        )
        require_workers(options.workers)
        if options.signalling and not options.interval:
            raise PQDError('mains signalling is a measurement; give an interval too, as in interval="3s"')
        if not (isinstance(options.own_thresholds, Mapping) and options.site.has_thresholds):
            as_thresholds(options.own_thresholds)
        return options

    @property
    def model(self) -> Model:
        return as_model(self.own_model)

    @property
    def thresholds(self) -> Thresholds:
        return as_thresholds(self.own_thresholds)

    def for_recording(self, recording: Recording) -> "Options":
        """These options, completed by the recording's clock and by its entries in the site file."""
        known = self.site.options(recording.name, recording.station)
        site_thresholds = known.pop("thresholds", None)
        stated = {key: known.pop(key) for key in WIRING_KEYS if key in known}
        lacking = {name: value for name, value in known.items() if vars(self)[name] is None}
        if stated:
            lacking["wiring"] = StatedWiring.of(stated)
        if site_thresholds and not isinstance(self.own_thresholds, Thresholds):
            lacking["own_thresholds"] = as_thresholds(site_thresholds | dict(self.own_thresholds or {}))
        start_time = self.start_time or recording.start_time
        offset = self.site.clock_offset(recording.name, recording.station)
        if offset and start_time and not self.start_time:
            start_time = time_after(start_time, -offset.total_seconds())
            lacking["clock_offset"] = offset.total_seconds()
        return replace(self, start_time=start_time, **lacking)

    def settings(self, fs: float, frequency: float) -> Settings:
        """What the detectors need, once the rate and the nominal frequency are known."""
        return Settings(float(fs), float(frequency), self.thresholds, self.workers)

    def engine(
        self,
        circuit: Circuit,
        settings: Settings,
        feed: Feed = (),
        *,
        position: int = 0,
        diagnoses: bool = False,
        summary: bool = True,
    ) -> Engine:
        """The engine of one circuit, in a file or in a stream.

        A trained model judges only its `feed`, if there is one. With `summary`, the instrument keeps what a
        verdict needs.
        """
        model = self.model
        detectors: list[Detector] = [RmsDetector(circuit, settings)]
        if visible_kinds(settings.period):
            detectors.append(WaveformDetector(circuit, settings, None if model.input_spec else model))
        if feed:
            detectors.append(CustomDetector(circuit, settings, model, feed))
        request = None
        if self.interval:
            request = Request(self.interval, self.start_time, self.lamp, summary, self.signalling)
        return Engine(circuit, settings, detectors, position, request, diagnoses)

    def not_assessed(self, assessed: Container[str]) -> list[str]:
        """The kinds of wave shape that could not be looked for. A trained model has kinds of its own."""
        if self.model.input_spec:
            return []
        return [kind for kind in SHAPE_KINDS if kind not in assessed]
