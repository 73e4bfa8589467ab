"""Write a synthetic three-phase recording (.cfg) or a labelled set of windows (.npz)."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from pqdcore._utils.files import replacing
from pqdcore.cli.common import add_force, count, given, names, positive, seed
from pqdcore.errors import PQDError

# These options are passed on to the generators under their own names.
OF_RECORDINGS = ("duration", "nominal")
OF_BOTH = ("fs", "frequency", "seed", "snr")
OF_WINDOWS = ("per_class", "preset", "labels", "cycles")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "output", type=Path, metavar="FILE", help="a .cfg file for a recording, or an .npz file for windows"
    )
    parser.add_argument(
        "--seed", type=seed, default=0, metavar="N", help="the seed of the random numbers (default: 0)"
    )
    parser.add_argument(
        "--snr",
        type=_range,
        metavar="DB",
        help="the signal-to-noise ratio; windows also take a range, such as 20:50 (default: 60 for a "
        "recording, a wide range for the physical preset, and no noise for other windows)",
    )
    parser.add_argument(
        "--fs",
        type=positive,
        metavar="HZ",
        help="the sample rate (default: 6400 for a recording; 128 samples a cycle for the 15 classes, "
        "256 a cycle for the 7, and 16000 Hz for the 29)",
    )
    parser.add_argument(
        "--frequency",
        type=positive,
        metavar="HZ",
        help="the nominal power frequency (default: 50; with --incident, the seed chooses 50 or 60)",
    )
    add_force(parser)
    recording = parser.add_argument_group("a recording (.cfg)")
    recording.add_argument(
        "--duration", type=positive, metavar="S", help="the recording's length in seconds (default: 5)"
    )
    recording.add_argument(
        "--nominal", type=positive, metavar="RMS", help="the healthy RMS voltage, in volts (default: 230)"
    )
    recording.add_argument(
        "--event",
        action="append",
        type=names,
        metavar="KIND,START,DURATION,MAGNITUDE[,PHASES]",
        help="add an event, in seconds and per unit, such as sag,0.5,0.1,0.6,AB; repeat it for more "
        "(default: five example events)",
    )
    recording.add_argument(
        "--incident",
        metavar="CAUSE",
        help="in place of events, simulate the voltages and currents of a fault, motor_start, "
        "transformer_energizing, capacitor_switching or switching; the seed chooses the circuit",
    )
    windows = parser.add_argument_group("labelled windows (.npz)")
    windows.add_argument(
        "--per-class", type=count, metavar="N", help="how many windows each class has (default: 100)"
    )
    windows.add_argument(
        "--classes",
        type=int,
        choices=(15, 7, 29),
        help="the set of classes: the bundled model's 15, the ambiguity method's 7, or the 29 of Igual and "
        "others (default: 15)",
    )
    windows.add_argument(
        "--preset",
        choices=("physical", "paper", "field"),
        help="physical models networks and recorders; paper is the textbook equations; field also varies "
        "their phase, frequency and level (default: physical, or field for the 7 classes)",
    )
    windows.add_argument(
        "--labels",
        type=names,
        metavar="A,B+C",
        help="the classes to make, such as normal,sag,sag+harmonics (default: all of the set)",
    )
    windows.add_argument(
        "--cycles",
        type=positive,
        metavar="N",
        help="a window's length in cycles (default: 10; the 7 classes always have 5)",
    )
    windows.add_argument(
        "--range",
        action="append",
        type=_named_range,
        metavar="NAME=LOW:HIGH",
        help="draw a parameter from this range, such as sag.magnitude=0.5:0.9; repeat it for more "
        "(default: the preset's ranges)",
    )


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
    events = []
    try:
        for kind, start, duration, size, *letters in arguments.event or []:
            phases = "".join(letters).upper() or "ABC"
            events.append(synth.Disturbance(kind, float(start), float(duration), float(size), phases))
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
