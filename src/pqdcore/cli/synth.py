"""Write a synthetic three-phase recording (.cfg) or a labelled set of windows (.npz)."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from pqdcore._utils.files import replacing
from pqdcore.cli.common import count, given, names, positive, seed
from pqdcore.errors import PQDError

OF_RECORDINGS = ("duration", "nominal")
OF_BOTH = ("fs", "frequency", "seed", "snr")
OF_WINDOWS = ("per_class", "preset", "labels", "cycles")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="a .cfg or .npz file")
    parser.add_argument("--seed", type=seed, default=0)
    parser.add_argument(
        "--snr", type=_range, metavar="DB", help="noise below the signal; for a set, also LOW:HIGH"
    )
    parser.add_argument("--fs", type=positive, metavar="HZ", help="default: 6400, or the classes' own")
    parser.add_argument("--frequency", type=positive, metavar="HZ", help="default: 50")
    parser.add_argument("--force", action="store_true", help="replace a file that exists")
    recording = parser.add_argument_group("a recording")
    recording.add_argument("--duration", type=positive, metavar="S", help="default: 5")
    recording.add_argument("--nominal", type=positive, metavar="RMS", help="default: 230")
    recording.add_argument(
        "--event", action="append", type=names, metavar="KIND,START,DURATION,MAGNITUDE[,PHASES]",
        help="such as sag,0.5,0.1,0.6,AB; may be repeated; default: five example events",
    )  # fmt: skip
    recording.add_argument(
        "--incident", metavar="CAUSE",
        help="such as fault or motor_start: simulate a circuit with currents instead; the seed chooses it",
    )  # fmt: skip
    windows = parser.add_argument_group("a labelled set")
    windows.add_argument("--per-class", type=count, metavar="N", help="default: 100")
    windows.add_argument(
        "--classes", type=int, choices=(15, 7, 29),
        help="15 (default), the ambiguity method's 7, or the 29 of Igual and others",
    )  # fmt: skip
    windows.add_argument(
        "--preset", choices=("physical", "paper", "field"), help="default: physical, or field for 7 classes"
    )
    windows.add_argument("--labels", type=names, metavar="A,B+C", help="default: all the classes")
    windows.add_argument("--cycles", type=positive, metavar="N", help="length of a window; default: 10")
    windows.add_argument(
        "--range", action="append", type=_named_range, metavar="NAME=LOW:HIGH",
        help="such as sag.magnitude=0.5:0.9; may be repeated",
    )  # fmt: skip


def _range(text: str) -> float | tuple[float, float]:
    low, colon, high = text.partition(":")
    try:
        return (float(low), float(high)) if colon else float(low)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not a number, or a range such as 20:50") from None


def _named_range(text: str) -> tuple[str, float | tuple[float, float]]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text} is not in the form sag.magnitude=0.5:0.9")
    return name.strip().lower(), _range(value)


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.output
    if path.suffix.lower() == ".cfg":
        write = _write_recording
        targets = [path.with_suffix(suffix) for suffix in (".cfg", ".dat", ".CFG", ".DAT")]
        _refuse_any(arguments, (*OF_WINDOWS, "classes", "range"), f"a {path.suffix} file")
    elif path.suffix.lower() == ".npz":
        write = _write_windows
        targets = [path]
        _refuse_any(arguments, (*OF_RECORDINGS, "event", "incident"), f"a {path.suffix} file")
    else:
        return arguments.refuse("name a .cfg file for a recording, or an .npz file for a labelled set")
    for target in targets:
        if target.exists() and not arguments.force:
            raise PQDError(f"{target} exists; choose another name, or add --force")
    summary = write(arguments)
    print(f"Wrote {path}: {summary}")
    return 0


def _refuse_any(arguments: argparse.Namespace, options: tuple[str, ...], subject: str) -> None:
    """Stop if the user gave one of these options, which do not apply to the subject."""
    for name in given(arguments, options):
        arguments.refuse(f"--{name.replace('_', '-')} does not apply to {subject}")


def _write_recording(arguments: argparse.Namespace) -> str:
    from pqdcore import synth
    from pqdcore.io import comtrade

    if isinstance(arguments.snr, tuple):
        arguments.refuse("a recording takes one --snr, not a range")
    if arguments.incident:
        _refuse_any(arguments, ("duration", "nominal", "snr", "event"), "an --incident")
        circuit = synth.incident(arguments.incident, arguments.seed, **given(arguments, ("fs", "frequency")))
        comtrade.write(circuit.recording(), arguments.output)
        return f"a simulated {arguments.incident.replace('_', ' ')}, with voltages and currents"
    try:
        events = [
            synth.Disturbance(
                kind, float(start), float(duration), float(size), "".join(phases).upper() or "ABC"
            )
            for kind, start, duration, size, *phases in arguments.event or []
        ]
    except ValueError as error:
        arguments.refuse(f"--event takes KIND,START,DURATION,MAGNITUDE[,PHASES]: {error}")
    made = synth.recording(events or synth.EXAMPLE, **given(arguments, OF_RECORDINGS + OF_BOTH))
    comtrade.write(made, arguments.output)
    return f"a synthetic three-phase recording of {made.duration:g} s"


def _write_windows(arguments: argparse.Namespace) -> str:
    from pqdcore import synth

    if arguments.classes == 7:
        _refuse_any(arguments, ("cycles",), "the 7 classes")
    if arguments.classes == 29:
        _refuse_any(arguments, ("preset",), "the 29 classes")
    options: dict[str, Any] = {"per_class": 100} | given(arguments, OF_WINDOWS + OF_BOTH)
    makers: dict[int, Any] = {15: synth.labelled_windows, 7: synth.seven_classes, 29: synth.igual_classes}
    made = makers[arguments.classes or 15](**options, ranges=dict(arguments.range or []))
    arrays: dict[str, Any] = {
        "windows": made.windows,
        "labels": made.labels,
        "fs": made.fs,
        "frequency": made.frequency,
        **made.parameters,
    }
    with replacing(arguments.output) as file:
        np.savez(file, **arrays)
    return f"{len(made.labels)} synthetic windows"
