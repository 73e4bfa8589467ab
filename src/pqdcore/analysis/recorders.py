"""Many files, sorted into one timeline for each recorder."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from pqdcore.analysis.batch import Result, file_names, refusal, require_matched
from pqdcore.analysis.options import Keywords, Options
from pqdcore.analysis.site import Site
from pqdcore.analysis.whole import Sink, analyze_recording
from pqdcore.errors import PQDError
from pqdcore.event import clock_kind
from pqdcore.io import PathLike
from pqdcore.io.joining import Opener, agreeing, in_turn, join, parts_of
from pqdcore.recording import Recording
from pqdcore.report import Refusal
from pqdcore.standards.sites import folder_of, series_of

RATE_DIGITS = 5  # A rate that is worked out from printed times differs in its last digits from file to file.
NO_CLOCK = "it has no start time, so it is not joined to other files; to join them by name, give --start-time"
NO_HOLE = "a file was refused; if it lies among these, which have no clock, the later times are too early"


@dataclass(frozen=True, eq=False)
class Recorder:
    """One recorder's files as one recording, and what to analyse it with."""

    recording: Recording
    options: Options
    first_file: str

    def analyze(self, sink: Sink | None = None) -> Result:
        """Its report, or a refusal. With a `sink`, the measurements go there and not into the report."""
        try:
            return analyze_recording(self.recording, self.options, sink)
        except Exception as error:
            return refusal(self.recording.name, error)


def analyze_joined(paths: PathLike | Iterable[PathLike], **options: Unpack[Keywords]) -> list[Result]:
    """Analyse the consecutive files of each recorder as one timeline.

    Files with the same station, channels, folder and sample rate are joined in order of their start times.
    Intervals, flicker and events go on across the joins. A hole between files is a gap. An overlap counts
    once, unless its samples differ: such a file begins another timeline.
    Files without a clock join only if `start_time` is given: end to end, in the natural order of their names.

    Parameters
    ----------
    paths : path, or several
        Files, folders or patterns, in any order.
    **options
        Those of `analyze`. A `start_time` is that of the first sample, so it needs a single timeline.

    Returns
    -------
    list of Report and Refusal
        A `Refusal` for each file that cannot be read, and then a result for each timeline.

    Examples
    --------
    >>> reports = pqdcore.analyze_joined("week/*.cfg", nominal=230, interval="10min")
    >>> pqdcore.assess(reports).verdict
    'compliant'
    """
    recorders, refused = find_recorders(file_names(paths), **options)
    return [*refused, *(recorder.analyze() for recorder in recorders)]


def find_recorders(
    names: Sequence[str], **keywords: Unpack[Keywords]
) -> tuple[list[Recorder], list[Refusal]]:
    """Sort files into timelines, without analysing them. Each file that cannot be read gets a refusal."""
    options = Options.of(**keywords)
    site = options.site
    start_time = options.start_time
    groups, refused = _groups(names, Opener(options.fs, options.encoding), site, bool(start_time))
    if start_time and len(groups) > 1:
        raise PQDError(f"one start time is given for {len(groups)} timelines; measure each on its own")
    matched = {
        index for parts in groups for part in parts for index in site.matching(part.name, part.station)
    }
    recorders = []
    for parts in groups:
        notes = site.notes(matched)
        if start_time and not parts[0].start_time:
            recording = join(in_turn(parts, start_time))
            if refused and len(parts) > 1:
                notes.append(NO_HOLE)
        else:
            recording = join(parts)
        if not (start_time or recording.start_time) and len(groups) > 1:
            notes.append(NO_CLOCK)
        recording = replace(recording, notes=(*recording.notes, *notes))
        # A site file knows the files by their own names.
        first = min(part.name for part in parts)
        recorders.append(Recorder(recording, options.for_recording(replace(recording, name=first)), first))
    return recorders, refused


def _groups(
    names: Sequence[str], opener: Opener, site: Site, timed: bool
) -> tuple[list[list[Recording]], list[Refusal]]:
    groups = defaultdict(list)
    refused = []
    for name in names:
        try:
            require_matched(name, os.path.abspath(name))
            for part in parts_of(name, opener):
                groups[_identity(part, site) if timed or part.start_time else part.name].append(part)
        except Exception as error:
            refused.append(refusal(name, error))
    return [own for parts in groups.values() for own in _timelines(parts)], refused


def _timelines(parts: list[Recording]) -> list[list[Recording]]:
    """Where files disagree, their names keep two recorders from getting each other's."""
    found = agreeing(parts)
    if len(found) == 1:
        return found
    series = defaultdict(list)
    for part in parts:
        series[series_of(part.name)].append(part)
    return [own for alike in series.values() for own in agreeing(alike)] if len(series) > 1 else found


def _identity(part: Recording, site: Site) -> Hashable:
    """What the files of one timeline share."""
    channels = tuple((channel.name, channel.unit, channel.to_primary) for channel in part.details)
    clock = f"{part.fs:.{RATE_DIGITS}g}", clock_kind(part.start_time)
    return part.station, channels, folder_of(part.name), clock, repr(site.options(part.name, part.station))
