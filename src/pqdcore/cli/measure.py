"""Measure RMS, frequency, unbalance, harmonics and flicker, and judge them by a standard."""

import argparse
import json
import sys
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import get_args

from pqdcore.analysis.recorders import Recorder, find_recorders
from pqdcore.cli import inputs
from pqdcore.cli.common import complain, positive
from pqdcore.cli.sink import VALUE_FILES, OutputNames, TimelineSink, holds_measurements, require_parquet
from pqdcore.measure.flicker import LAMPS
from pqdcore.measure.summary import Ranges
from pqdcore.measure.values import Interval
from pqdcore.report import Refusal, Report
from pqdcore.standards import STANDARDS, Assessment, assess


def configure(parser: argparse.ArgumentParser) -> None:
    inputs.add_options(parser)
    values = parser.add_argument_group("measurements")
    values.add_argument(
        "--interval", choices=get_args(Interval), default="10min", help="base is 10/12 cycles; default: 10min"
    )
    values.add_argument("--lamp", type=int, choices=LAMPS, help="volts, for flicker; default: by the nominal")
    values.add_argument(
        "--start-time",
        type=_time,
        metavar="TIME",
        help="of the first sample, such as 2030-01-07T08:00:00; it joins files without a clock",
    )
    verdict = parser.add_argument_group("the verdict")
    verdict.add_argument("--standard", choices=STANDARDS, help="plain en50160 goes by the nominal voltage")
    verdict.add_argument("--isc", type=positive, metavar="A", help="short-circuit current, for ieee519")
    verdict.add_argument("--il", type=positive, metavar="A", help="maximum demand current, for ieee519")
    results = parser.add_argument_group("results")
    results.add_argument("-o", "--output", type=Path, metavar="FILE", help="write values to .csv or .parquet")
    results.add_argument(
        "--json", action="store_true", help="print the verdict, or else each summary, as JSON"
    )
    results.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")
    results.add_argument("--force", action="store_true", help="replace files that exist")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    found = inputs.files(arguments, [path for path in (arguments.output, arguments.html) if path])
    # The last run's results may lie in a folder of recordings.
    files = [file for file in found if file in arguments.paths or not holds_measurements(file)]
    own = {name: getattr(arguments, name) for name in ("interval", "lamp", "start_time", "workers")}
    recorders, refused = find_recorders(files, **inputs.options(arguments), **own)
    for result in refused:
        complain(f"{result.source}: {result.reason}")
    names = OutputNames(arguments.output, arguments.force, files) if arguments.output else None
    reports: list[Report] = []
    for recorder in recorders:
        label = recorder.recording.station or Path(recorder.first_file).stem
        outcome = _measure(recorder, TimelineSink(names, label if len(recorders) > 1 else ""), arguments)
        if isinstance(outcome, Refusal):
            refused.append(outcome)
            complain(f"{outcome.source}: {outcome.reason}")
        elif arguments.standard or arguments.html:
            reports.append(outcome)
    assessment = _judge([*reports, *refused], arguments) if arguments.standard and reports else None
    if arguments.html and (reports or refused):
        from pqdcore.report.page import write_html

        write_html(reports, arguments.html, refused, assessment=assessment)
    return 1 if refused else 0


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
        sink.commit()
    _show(result, list(sink.ranges.values()), arguments)
    # The sink took the values. The page draws the 10-minute ones, which are kept for the verdict.
    return replace(result, measurements=[summary.ten_minutes for summary in result.summaries])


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


def _judge(results: list[Report | Refusal], arguments: argparse.Namespace) -> Assessment:
    assessment = assess(results, arguments.standard, isc=arguments.isc, il=arguments.il)
    if arguments.json:
        print(json.dumps(assessment.to_dict()))
    else:
        from pqdcore.report.terminal import show_verdict

        show_verdict(assessment, sys.stdout)
    return assessment
