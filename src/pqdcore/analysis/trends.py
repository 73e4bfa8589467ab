"""Trend files, sorted into the `Measurements` of each site."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from pqdcore._utils.checks import Nominal
from pqdcore.analysis.batch import refusal, require_matched
from pqdcore.analysis.options import Options
from pqdcore.analysis.site import Site, corrected_clock_note
from pqdcore.errors import PQDError, Refusal, some
from pqdcore.event import time_after
from pqdcore.io import DataFrame, PathLike, frames, open_tables
from pqdcore.io.columns import Table
from pqdcore.io.disk import Scratch
from pqdcore.io.folders import OWN_LISTS, expand, own_table_notes, without_own_tables
from pqdcore.io.joining import MAX_NAMED_FILES
from pqdcore.trends.filling import measurements_of
from pqdcore.trends.logs import Log, logs_of, sites_of
from pqdcore.trends.meanings import is_own
from pqdcore.trends.series import holds_trends
from pqdcore.trends.uses import LoggedMeasurements
from pqdcore.trends.wiring import Choices, NoVoltageError

TrendSource = PathLike | DataFrame | Mapping[Any, Any]

# So many lines of a file show whether it holds trends, even below a long list of settings.
OPENING_ROWS = 300


def read_trends(
    path: TrendSource | Iterable[TrendSource],
    *,
    nominal: Nominal | None = None,
    frequency: float | None = None,
    site: Site | PathLike | None = None,
    encoding: str | None = None,
) -> list[LoggedMeasurements]:
    """Read an analyser's trend files as 10-minute values, which `assess` can judge.

    Parameters
    ----------
    path : path or data frame, or several
        PQDIF, CSV, Excel or Parquet files, also in zip or gzip; folders; or patterns. The waveforms in a
        folder are passed over, with a note.
    nominal : float, optional
        The nominal voltage. Where a file has voltages both to neutral and between lines, either will do.
    frequency : float, optional
        The nominal frequency, in hertz. By default it is 50 or 60, whichever the values are near.
    site : path, optional
        A site file. It may give the nominal and the frequency, and say what columns hold.
    encoding : str, optional
        The text encoding, such as "cp1251". By default it is detected.

    Returns
    -------
    list of Measurements
        One for each site, with its sheets and its consecutive files joined. `notes` says what was assumed,
        and names any file that could not be read. `uses` and `describe_columns()` tell what each column was
        taken for.

    Examples
    --------
    >>> pqdcore.assess(pqdcore.read_trends("week.csv", nominal=230)).verdict  # doctest: +SKIP
    'compliant'
    """
    options = Options.of(nominal=nominal, frequency=frequency, site=site, encoding=encoding)
    given: list[Any] = [path] if _is_one(path) else list(path)  # type: ignore[arg-type]
    paths = [os.fspath(one) for one in given if isinstance(one, str | os.PathLike)]
    tables = [one for one in given if not isinstance(one, str | os.PathLike)]
    files, notes = without_own_tables(expand(paths), paths, OWN_LISTS)
    named = [file for file in files if file in paths]
    found = sort_files([file for file in files if file not in named], encoding)
    # In a folder, the last run's output may lie beside the files that it was made from.
    chosen = [*named, *(found.trends or found.own), *found.unreadable]
    read = read_sites([*chosen, *tables], options)
    if not read.sites and read.refused:
        raise PQDError(f"{read.refused[0].source}: {read.refused[0].reason}")
    if not read.sites:
        raise PQDError("no file holds trends; for waveforms, use pqdcore.analyze_joined")
    notes += own_table_notes([file for file in found.own if file not in chosen])
    notes += [f"{one.source} was refused: {one.reason}" for one in read.refused]
    if passed_over := [file for file in found.waveforms if file not in chosen]:
        notes.append(f"not read, as no trend was found in it: {some(passed_over, MAX_NAMED_FILES)}")
    notes += options.site.notes(read.matched)
    return [replace(values, notes=(*values.notes, *notes)) for values in read.sites]


def _is_one(source: object) -> bool:
    is_table = isinstance(source, Mapping) or hasattr(type(source), "columns")
    return is_table or isinstance(source, str | os.PathLike) or not isinstance(source, Iterable)


@dataclass
class SortedFiles:
    trends: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    """The values that `pqdcore measure` wrote."""
    waveforms: list[str] = field(default_factory=list)
    """A PQDIF file may be among both these and the trends."""
    unreadable: list[str] = field(default_factory=list)


def sort_files(files: Sequence[str], encoding: str | None) -> SortedFiles:
    """Tell trend files from waveforms, by their first rows."""
    found = SortedFiles()
    for file in files:
        try:
            table = _first_trend(file, encoding)
        except Exception:  # Whoever reads the whole file says what is wrong with it.
            found.unreadable.append(file)
            continue
        if not table:
            found.waveforms.append(file)
        elif is_own([column.name for column in table.columns]):
            found.own.append(file)
        else:
            found.trends.append(file)
            if table.has_captures:
                found.waveforms.append(file)
    return found


def _first_trend(file: str, encoding: str | None) -> Table | None:
    try:
        return next(filter(holds_trends, open_tables(file, encoding, OPENING_ROWS)), None)
    except PQDError:  # The first rows may have no values, or dates that only later ones explain.
        return next(filter(holds_trends, open_tables(file, encoding)), None)


class ReadSites(NamedTuple):
    sites: list[LoggedMeasurements]
    refused: list[Refusal]
    matched: set[int]
    """The entries of the site file that some file has matched."""


def read_sites(sources: Sequence[Any], options: Options) -> ReadSites:
    """The values of each site in some files and data frames. Each that cannot be read gets a refusal."""
    site = options.site
    store = Scratch()
    logs: list[Log] = []
    refused = []
    for number, source in enumerate(sources, 1):
        name = source if isinstance(source, str) else f"table {number}"
        try:
            logs += _logs_in(name, _tables_of(source, options.encoding), site, store)
        except Exception as error:
            refused.append(refusal(name, error))
    matched = {index for log in logs for index in site.matching(log.name, log.table.station)}
    sites = []
    strays = []
    for own in sites_of(logs, lambda log: repr(_choices(log, options))):
        try:
            sites.append((own[0], measurements_of(own, _choices(own[0], options))))
        except NoVoltageError as error:
            strays.append((own[0], str(error)))
        except Exception as error:
            refused.append(refusal(own[0].name, error))
    shared = Counter(log.source for log, _ in sites)
    # A sheet with no voltage becomes a note, if another sheet of its file makes a site.
    refused += [Refusal(log.name, reason) for log, reason in strays if log.source not in shared]
    found = []
    for log, values in sites:
        notes = [f"{one.name} is not used: {reason}" for one, reason in strays if one.source == log.source]
        source = log.name if shared[log.source] > 1 else log.source
        offset = site.clock_offset(log.name, log.table.station).total_seconds()
        if offset and values.start_time and log.times.has_clock:
            values = replace(values, start_time=time_after(values.start_time, -offset))
            notes.append(corrected_clock_note(offset))
        found.append(replace(values, source=source, notes=(*values.notes, *notes)))
    return ReadSites(found, refused, matched)


def _tables_of(source: Any, encoding: str | None) -> Iterator[Table]:
    if isinstance(source, str):
        require_matched(source, os.path.abspath(source), OWN_LISTS)
        yield from open_tables(source, encoding)
    else:
        yield frames.read_table(source)


def _logs_in(name: str, tables: Iterable[Table], site: Site, store: Scratch) -> list[Log]:
    """A sheet that holds no trend becomes a note on the others. If none holds one, that is an error."""
    logs: list[Log] = []
    faults = []
    for table in tables:
        part = "#".join(filter(None, (table.member, table.title)))
        stated = partial(site.column, f"{name}#{part}" if part else name, table.station)
        try:
            logs += logs_of(table, name, stated, store)
        except PQDError as error:
            faults.append(f"{part!r} is not used: {error}" if part else str(error))
    if not logs:
        raise PQDError(
            faults[0] if faults else "the file holds no trends; for waveforms, use pqdcore.analyze"
        )
    for log in logs:
        log.table = replace(log.table, notes=[*log.table.notes, *faults])
    return logs


def _choices(log: Log, options: Options) -> Choices:
    known = options.site.options(log.name, log.table.station)
    given = {name: getattr(options, name) for name in Choices._fields}
    return Choices(**{name: known.get(name) if value is None else value for name, value in given.items()})
