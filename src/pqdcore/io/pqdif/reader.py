"""Pair each observation with its data source and settings, and assemble the recordings."""

import sys
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from pqdcore.errors import PQDError
from pqdcore.io.disk import ChangedError, File
from pqdcore.io.packed import Allowance, LimitError
from pqdcore.io.pqdif import tags
from pqdcore.io.pqdif.channels import Text, decode_all, describe, labels, rms_nominals
from pqdcore.io.pqdif.clock import Part, captures
from pqdcore.io.pqdif.elements import Collection, moment
from pqdcore.io.pqdif.records import Chain, Record
from pqdcore.io.pqdif.series import Observation, Settings
from pqdcore.recording import Recording

_KINDS = {tags.DATA_SOURCE: "data source", tags.SETTINGS: "settings record", tags.OBSERVATION: "observation"}


class Capture(NamedTuple):
    part: Part
    station: Text
    title: Text
    channels: list[Text]
    frequency: float | None
    start_time: datetime | None


@dataclass
class Contents:
    """What has been read so far. Observations follow their data source, and settings on either side of it."""

    chain: Chain
    allowance: Allowance
    fs: float | None
    source: Collection | None = None
    settings: list[Settings | None] = field(default_factory=list)
    """None for a damaged record, whose ratios the observations may need."""
    spent: int = 0
    """How many of them are not meant for the next source. Straight after a source, all are its own."""
    captures: list[Capture] = field(default_factory=list)

    def add(self, record: Record) -> None:
        if record.kind == tags.DATA_SOURCE:
            self.source, self.settings, self.spent = None, self.settings[self.spent :], sys.maxsize
            self.source = self.chain.open(record)
        elif record.kind == tags.SETTINGS:
            self.settings.append(None)
            self.settings[-1] = Settings(self.chain.open(record))
        else:
            self.spent = len(self.settings)
            self._observe(self.chain.open(record))

    def _observe(self, record: Collection) -> None:
        if self.source is None or self.settings[-1:] == [None]:
            raise PQDError("its data source or settings are missing or damaged")
        zero = record.time(tags.START)
        settings = _in_effect(list(filter(None, self.settings)), zero)
        frequency = settings.frequency if settings else None
        faults: list[str] = []
        waveforms = Observation(record, self.source, settings).waveforms(faults)
        # Stored series are paid for already. This bounds what sharing them can multiply.
        self.allowance.spend(sum(max(len(wave.values), len(wave.times.stored)) for wave in waveforms))
        station, title = self.source.text(tags.SOURCE_NAME), record.text(tags.OBSERVATION_NAME)
        if not (parts := captures(waveforms, zero, frequency, self.fs, faults)) and faults:
            raise PQDError(faults[0])
        for part in parts:
            part.grid.notes.extend(f"some channels are left out, as {fault}" for fault in faults[:1])
            self.allowance.spend(part.grid.source.length - len(part.waveforms[0].values))
            names = [labels(waveform)[0] for waveform in part.waveforms]
            start_time = moment(0, part.start, zero) if zero else None
            self.captures.append(Capture(part, station, title, names, frequency, start_time))


def _in_effect(settings: list[Settings], when: datetime | None) -> Settings | None:
    """The settings that took effect last before `when`, or else the latest in the file."""
    begun = [each for each in reversed(settings) if when and each.effective and each.effective <= when]
    return max(
        begun, key=lambda each: each.effective or datetime.min, default=settings[-1] if settings else None
    )


def open_file(file: File, fs: float | None, encoding: str | None) -> list[Recording]:
    """A recording for each waveform capture."""
    found, observations, faults = _read(file, fs)
    more = f"; and {len(faults) - 2} more" if len(faults) > 2 else ""
    damage = "; ".join(faults[:2]) + more
    if not found and faults:
        raise PQDError(f"the file is damaged: {damage}. Export or copy it again")
    if not found:
        raise PQDError(
            f"the file holds no waveform: its {observations} observation(s) are only trends or event lists; "
            "export the meter's waveform captures"
        )
    texts = decode_all(
        (text for each in found for text in (each.station, each.title, *each.channels)), encoding
    )
    nominals = rms_nominals([waveform for each in found for waveform in each.part.waveforms])
    losses = [f"part of the file is lost: {damage}"] if faults else []
    return [
        Recording(
            part.grid.source,
            part.grid.fs,
            tuple(describe(waveform, texts, nominals) for waveform in part.waveforms),
            station=": ".join(filter(None, (texts[station], texts[title]))),
            frequency=frequency,
            start_time=start_time,
            notes=(*part.grid.notes, *losses),
        )
        for part, station, title, _, frequency, start_time in found
    ]


def _read(file: File, fs: float | None) -> tuple[list[Capture], int, list[str]]:
    """The sound captures, the number of observations, and what is wrong with each other record."""
    allowance, counts, faults = Allowance(file.size), dict.fromkeys(_KINDS, 0), []
    chain = Chain(file, allowance)
    contents = Contents(chain, allowance, fs)
    for record in (record for record in chain.records if record.kind in _KINDS):
        counts[record.kind] += 1
        try:
            contents.add(record)
        except (LimitError, ChangedError):
            raise
        except PQDError as error:
            faults.append(f"{_KINDS[record.kind]} {counts[record.kind]} is unreadable, as {error}")
    if chain.broken:
        faults.append(chain.broken)
    return contents.captures, counts[tags.OBSERVATION], faults
