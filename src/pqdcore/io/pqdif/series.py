"""An observation's waveform channels, each as values and times with their definitions applied."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.io.limits import require_few
from pqdcore.io.pqdif import tags
from pqdcore.io.pqdif.elements import Collection
from pqdcore.io.vectors import Vector

_SCALED, _INCREMENT = 2, 4
_MAX_SHARES = 16

T = TypeVar("T")
R = TypeVar("R")


class Series(NamedTuple):
    stored: NDArray[Any]
    scale: float
    offset: float
    incremental: bool
    units: int
    nominal: float


class Waveform(NamedTuple):
    definition: Collection
    values: Vector
    units: int
    times: Series
    nominal: float
    """As declared: RMS or peak, on either side of the transducer."""
    ratio: float
    """Of the transducer, if it has been applied to the values."""


class Settings:
    """What a monitor settings record asks to be done to the stored values."""

    def __init__(self, record: Collection) -> None:
        self.effective = record.time(tags.EFFECTIVE)
        self.frequency = max(record.number(tags.NOMINAL_FREQUENCY), 0) or None
        self.corrections: dict[int, tuple[float, float, float]] = {}
        """By channel definition: the calibration's gain and offset, and the transducer's ratio."""
        calibrated, transduced = record.number(tags.USE_CALIBRATION), record.number(tags.USE_TRANSDUCER)
        for channel in record.items(tags.CHANNEL_SETTINGS) if calibrated or transduced else ():
            system, monitor = channel.number(tags.SYSTEM_SIDE), channel.number(tags.MONITOR_SIDE)
            self.corrections[channel.integer(tags.DEFINITION_INDEX, -1)] = (
                (channel.number(tags.CALIBRATION_RATIO) or 1.0) if calibrated else 1.0,
                channel.number(tags.CALIBRATION_OFFSET) if calibrated else 0.0,
                system / monitor if transduced and system and monitor else 1.0,
            )


@dataclass(frozen=True)
class Observation:
    record: Collection
    source: Collection
    settings: Settings | None

    def waveforms(self, faults: list[str]) -> list[Waveform]:
        found = sound(self._waveform, self.record.items(tags.CHANNELS), faults)
        require_few(len(found))
        return found

    def _waveform(self, channel: Collection) -> Waveform | None:
        definition = self._definition(channel)
        if definition.guid(tags.QUANTITY_TYPE) != tags.WAVEFORM:
            return None
        described = definition.items(tags.SERIES_DEFINITIONS)[: len(channel.items(tags.SERIES))]
        if not (kinds := [series.guid(tags.VALUE_TYPE) for series in described]):
            return None
        kind = tags.VALUE_SERIES if tags.VALUE_SERIES in kinds else tags.INSTANT_SERIES
        if tags.TIME_SERIES not in kinds or kind not in kinds:
            raise PQDError("a waveform lacks its times or its values")
        values = self._series(channel, kinds.index(kind))
        if values.incremental or values.stored.dtype.kind not in "iuf":
            raise PQDError("a waveform is not stored as real numbers")
        if not len(values.stored):
            return None
        corrections = self.settings.corrections if self.settings else {}
        gain, offset, ratio = corrections.get(channel.integer(tags.DEFINITION_INDEX), (1.0, 0.0, 1.0))
        vector = Vector(values.stored, values.scale * gain * ratio, (values.offset * gain + offset) * ratio)
        times = self._series(channel, kinds.index(tags.TIME_SERIES))
        units = described[kinds.index(kind)].integer(tags.UNITS)
        return Waveform(definition, vector, units, times, values.nominal, ratio)

    def _definition(self, channel: Collection) -> Collection:
        index = channel.integer(tags.DEFINITION_INDEX, -1)
        return _pick(self.source.items(tags.CHANNEL_DEFINITIONS), index, "channel definition")

    def _series(self, channel: Collection, index: int, shares: int = 0) -> Series:
        instance = _pick(channel.items(tags.SERIES), index, "series")
        definition = _pick(
            self._definition(channel).items(tags.SERIES_DEFINITIONS), index, "series definition"
        )
        method = definition.integer(tags.STORAGE_METHOD)
        series = Series(
            instance.array(tags.VALUES),
            1.0,
            0.0,
            bool(method & _INCREMENT),
            definition.integer(tags.UNITS),
            0.0,
        )
        if not len(series.stored) and (owner := instance.integer(tags.SHARED_CHANNEL, -1)) >= 0:
            if shares > _MAX_SHARES:
                raise PQDError("its shared series form a loop")
            shared = _pick(self.record.items(tags.CHANNELS), owner, "channel")
            series = self._series(shared, instance.integer(tags.SHARED_SERIES, -1), shares + 1)
        if method & _SCALED:
            series = series._replace(scale=instance.number(tags.SCALE, series.scale))
        if method & (_SCALED | _INCREMENT):
            series = series._replace(offset=instance.number(tags.OFFSET, series.offset))
        # Writers with no base to give put 0 or 1.
        declared = instance.number(tags.BASE_QUANTITY), definition.number(tags.NOMINAL_QUANTITY)
        return series._replace(nominal=next((value for value in declared if value > 0 and value != 1), 0.0))


def sound(read: Callable[[T], R | None], items: Iterable[T], faults: list[str]) -> list[R]:
    """What can be read of the items, so that one odd series does not lose the others."""
    found = []
    for item in items:
        try:
            found.append(read(item))
        except PQDError as error:
            faults.append(str(error))
    return [one for one in found if one is not None]


def _pick(items: list[Collection], index: int, what: str) -> Collection:
    if not 0 <= index < len(items):
        raise PQDError(f"it refers to {what} {index}, but there are only {len(items)}")
    return items[index]
