"""Measure RMS, frequency, unbalance, harmonics and flicker, or read their trends, and judge them."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from pqdcore.analysis.options import Options
from pqdcore.analysis.recorders import Recorder, find_recorders
from pqdcore.analysis.site import Site, as_site
from pqdcore.cli import inputs
from pqdcore.cli.common import add_force, add_workers, complain, positive
from pqdcore.cli.sink import VALUE_FILES, OutputNames, TimelineSink, require_parquet
from pqdcore.io.folders import OWN_LISTS, own_table_notes
from pqdcore.io.formats import may_hold_tables
from pqdcore.measure.flicker import LAMPS
from pqdcore.measure.summary import Summary
from pqdcore.measure.values import Interval, Measurements, Ranges, aggregated
from pqdcore.recording import Recording
from pqdcore.report import Refusal, Report
from pqdcore.standards.assessment import STANDARDS, Assessment, assess, no_voltage_notes

if TYPE_CHECKING:
    from pqdcore.trends.uses import LoggedMeasurements

MEASURING_OPTIONS = ("interval", "lamp", "signalling", "start_time", "workers")
WAVEFORM_OPTIONS = ("fs", "channels", "model", "thresholds", "lamp", "signalling")
BLOCK_ROWS = 512  # Each value of a block becomes a Python object on its way to a CSV file.


def configure(parser: argparse.ArgumentParser) -> None:
    inputs.add_options(parser, "recordings, trend files")
    add_workers(parser)
    values = parser.add_argument_group("measurements")
    values.add_argument(
        "--interval",
        choices=get_args(Interval),
        default="10min",
        help="the time that each value covers; base is 10 cycles at 50 Hz, and 12 at 60 Hz (default: 10min)",
    )
    values.add_argument(
        "--lamp",
        type=int,
        choices=LAMPS,
        help="the voltage of the flickermeter's lamp (default: by the nominal voltage)",
    )
    values.add_argument(
        "--signalling",
        type=positive,
        metavar="HZ",
        help="measure mains signalling at this carrier frequency (default: not measured)",
    )
    values.add_argument(
        "--start-time",
        type=_time,
        metavar="TIME",
        help="the time of the first sample, such as 2030-01-07T08:00:00; it also joins consecutive files "
        "that have no clock (default: the file's own time)",
    )
    verdict = parser.add_argument_group("the verdict")
    verdict.add_argument(
        "--standard",
        choices=STANDARDS,
        help="judge the values by this standard; en50160 chooses LV, MV or HV by the nominal voltage "
        "(default: no verdict)",
    )
    verdict.add_argument(
        "--isc",
        type=positive,
        metavar="CURRENT",
        help="the short-circuit current, in the samples' unit; ieee519 needs it and --il to judge currents",
    )
    verdict.add_argument(
        "--il",
        type=positive,
        metavar="CURRENT",
        help="the maximum demand current, in the samples' unit; ieee519 needs it and --isc to judge currents",
    )
    results = parser.add_argument_group("results", "By default, a summary or the verdict is printed.")
    results.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="write every value to a .csv or .parquet file"
    )
    results.add_argument(
        "--json", action="store_true", help="print the verdict as JSON; without --standard, each summary"
    )
    results.add_argument(
        "--html", type=Path, metavar="FILE", help="write one HTML page with the trends and any verdict"
    )
    add_force(results)


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    files = inputs.files(arguments, [path for path in (arguments.output, arguments.html) if path], OWN_LISTS)
    own = {name: getattr(arguments, name) for name in MEASURING_OPTIONS}
    keywords: dict[str, Any] = inputs.options(arguments) | own
    found = _Found(files, files, [], [], as_site(arguments.site))
    # Other files need none of the readers of trends, which take some time to import.
    if any(map(may_hold_tables, files)):
        found = _with_trends_read(files, Options.of(**keywords), arguments)
    keywords["site"] = found.site
    recorders, unread = find_recorders(found.waveform_files, **keywords)
    logged = found.logged
    refused = found.refused + unread
    for result in refused:
        complain(f"{result.source}: {result.reason}")
    for values in logged:
        for note in no_voltage_notes(values):
            complain(f"{values.source}: {note}")
    names = OutputNames(arguments.output, arguments.force, found.files) if arguments.output else None
    are_several = len(recorders) + len(logged) > 1
    for values in logged:
        label = values.station or Path(values.source).stem
        _pass_on(values, TimelineSink(names, label if are_several else ""), arguments)
    results: list[Report | Measurements] = [*logged]
    for recorder in recorders:
        label = recorder.recording.station or Path(recorder.first_file).stem
        outcome = _measure(recorder, TimelineSink(names, label if are_several else ""), arguments)
        if isinstance(outcome, Refusal):
            refused.append(outcome)
            complain(f"{outcome.source}: {outcome.reason}")
        elif arguments.standard or arguments.html:
            results.append(outcome)
    assessment = None
    if arguments.standard and results:
        assessment = _judge([*results, *refused], logged, arguments)
    if arguments.html and (results or refused):
        from pqdcore.report.page import write_html

        write_html(results, arguments.html, refused, assessment=assessment)
    return 1 if refused else 0


class _Found(NamedTuple):
    """What the files hold."""

    files: list[str]
    """Every file that is read."""
    waveform_files: list[str]
    logged: list[LoggedMeasurements]
    refused: list[Refusal]
    site: Site
    """It knows which of its entries the trends have matched."""


def _with_trends_read(files: list[str], options: Options, arguments: argparse.Namespace) -> _Found:
    from pqdcore.analysis.trends import read_sites, sort_files

    found = sort_files(files, options.encoding)
    # The last run's output may lie in a folder beside the files that it was made from.
    has_others = bool(found.trends or found.waveforms)
    passed_over = [file for file in found.own if has_others and file not in arguments.paths]
    for note in own_table_notes(passed_over):
        complain(note)
    trends = found.trends + [file for file in found.own if file not in passed_over]
    logged, refused, matched = read_sites(trends, options)
    others = {*found.waveforms, *found.unreadable}
    if arguments.standard:
        # Captures of a few cycles would only make the verdict on their file's trends incomplete.
        others -= set(trends) - {one.source for one in refused}
    waveforms = [file for file in files if file in others]
    site = replace(options.site, used=frozenset(matched))
    notes = _trend_notes(arguments) + ([] if waveforms else site.notes(()))
    logged = [replace(values, notes=(*values.notes, *notes)) for values in logged]
    refused = [one for one in refused if one.source not in others]
    return _Found(trends + waveforms, waveforms, logged, refused, site)


def _trend_notes(arguments: argparse.Namespace) -> list[str]:
    """Name the options that were given, and that only waveforms can follow."""
    given = [f"--{name}" for name in WAVEFORM_OPTIONS if getattr(arguments, name)]
    if arguments.interval in ("base", "3s"):
        given.append(f"--interval {arguments.interval}")
    return [f"trends are not changed by {', '.join(given)}"] if given else []


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a time such as 2030-01-07T08:00:00") from None


def _check(arguments: argparse.Namespace) -> None:
    """Refuse a wrong call before the work."""
    suffix = arguments.output.suffix.lower() if arguments.output else None
    if suffix is not None and suffix not in VALUE_FILES:
        arguments.refuse("--output takes a name that ends in .csv or .parquet")
    if (arguments.isc or arguments.il) and arguments.standard != "ieee519":
        arguments.refuse("--isc and --il are for the currents of --standard ieee519")
    if bool(arguments.isc) != bool(arguments.il):
        arguments.refuse("give both --isc and --il")
    if suffix == ".parquet":
        require_parquet()


def _measure(recorder: Recorder, sink: TimelineSink, arguments: argparse.Namespace) -> Report | Refusal:
    with closing(sink):
        result = recorder.analyze(sink)
        if sink.failure:
            raise sink.failure
        if isinstance(result, Refusal):
            return result
        if arguments.output and arguments.standard and arguments.interval == "10min":
            result = _write_between_lines(result, sink, arguments)
        sink.commit()
    _show(result, list(sink.ranges.values()), arguments)
    # The sink took the values. The page draws the 10-minute ones, which are kept for the verdict.
    return replace(result, measurements=[summary.ten_minutes for summary in result.summaries])


def _write_between_lines(report: Report, sink: TimelineSink, arguments: argparse.Namespace) -> Report:
    """Where the verdict is on computed line voltages, the file needs them too, to give it again.

    The report that is returned remembers them, so they are computed only once.
    """
    summaries = [
        replace(one, between_lines=_remembered(one.between_lines)) if one.between_lines else one
        for one in report.summaries
    ]
    report = replace(report, summaries=summaries)
    lines = {
        timeline.recorded: timeline.ten_minutes
        for timeline in assess(report, arguments.standard).timelines
        if timeline.ten_minutes.circuit.channels != timeline.recorded.channels and len(timeline.ten_minutes)
    }
    if lines:
        sink.begin([summary.ten_minutes.circuit for summary in summaries], lines)
        for summary in summaries:
            sink.write(summary.ten_minutes)
    return report


def _remembered(measure: Callable[[Recording], Summary]) -> Callable[[Recording], Summary]:
    """Wrap `measure`, so that it runs only once."""
    found: list[Summary] = []

    def once(recording: Recording) -> Summary:
        if not found:
            found.append(measure(recording))
        return found[0]

    return once


def _pass_on(values: LoggedMeasurements, sink: TimelineSink, arguments: argparse.Namespace) -> None:
    """Write and show the values of trend files."""
    shown = aggregated(values, "2h") if arguments.interval == "2h" else values
    with closing(sink):
        sink.begin([values.circuit])
        for first in range(0, len(shown), BLOCK_ROWS):
            sink.write(shown[first : first + BLOCK_ROWS])
        sink.commit()
    (ranges,) = sink.ranges.values()
    if not arguments.json:
        from pqdcore.report.terminal import show_logged

        is_brief = arguments.standard or arguments.output
        show_logged(values, None if is_brief else ranges, sys.stdout, with_notes=not arguments.standard)
    elif not arguments.standard:
        print(json.dumps(values.basis() | {"summary": [ranges.to_dict()]}))


def _show(report: Report, circuits: list[Ranges], arguments: argparse.Namespace) -> None:
    if arguments.json:
        if not arguments.standard:
            print(json.dumps(report.to_dict() | {"summary": [circuit.to_dict() for circuit in circuits]}))
        return
    from pqdcore.report.terminal import show_basis, show_summary

    if arguments.standard or arguments.output:
        show_basis(report, sys.stdout)
    else:
        show_summary(report, circuits, sys.stdout)


def _judge(
    results: list[Report | Measurements | Refusal],
    logged: list[LoggedMeasurements],
    arguments: argparse.Namespace,
) -> Assessment:
    assessment = assess(results, arguments.standard, isc=arguments.isc, il=arguments.il)
    if arguments.json:
        trends = {"trends": [values.basis() for values in logged]} if logged else {}
        print(json.dumps(assessment.to_dict() | trends))
    else:
        from pqdcore.report.terminal import show_verdict

        show_verdict(assessment, sys.stdout)
    return assessment
