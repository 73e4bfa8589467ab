"""Write a synthetic three-phase recording (.cfg) or a labelled set of windows (.npz)."""

import argparse
from pathlib import Path
from typing import Any, get_args

import numpy as np

from pqdcore.cli.common import count, names, positive, seed
from pqdcore.cli.labelled import given
from pqdcore.errors import PQDError
from pqdcore.files import replacing
from pqdcore.incident import Cause

OF_RECORDINGS = ("duration", "fs", "frequency", "nominal")
OF_WINDOWS = ("per_class", "preset", "labels")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output", type=Path, help="a .cfg or .npz file")
    parser.add_argument("--seed", type=seed, default=0)
    parser.add_argument("--snr", type=float, metavar="DB", help="noise below the signal")
    parser.add_argument("--force", action="store_true", help="replace a file that exists")
    recording = parser.add_argument_group("a recording")
    recording.add_argument("--duration", type=positive, metavar="S", help="default: 5")
    recording.add_argument("--fs", type=positive, metavar="HZ", help="default: 6400")
    recording.add_argument("--frequency", type=positive, metavar="HZ", help="default: 50")
    recording.add_argument("--nominal", type=positive, metavar="RMS", help="default: 230")
    recording.add_argument(
        "--event", action="append", type=names, metavar="KIND,START,DURATION,MAGNITUDE[,PHASES]",
        help="such as sag,0.5,0.1,0.6,AB; may be repeated; default: five example events",
    )  # fmt: skip
    recording.add_argument(
        "--incident", choices=[cause for cause in get_args(Cause) if cause != "unknown"],
        help="simulate a circuit with currents instead; the seed chooses it",
    )  # fmt: skip
    windows = parser.add_argument_group("a labelled set")
    windows.add_argument("--per-class", type=count, metavar="N", help="default: 100")
    windows.add_argument(
        "--classes", type=int, choices=(15, 7),
        help="15 in windows of 10 cycles (default), or the ambiguity method's 7 in windows of 5",
    )  # fmt: skip
    windows.add_argument(
        "--preset", choices=("physical", "paper", "field"), help="default: physical, or field for 7 classes"
    )
    windows.add_argument("--labels", type=names, metavar="A,B+C", help="default: all the classes")


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.output
    pair = [path.with_suffix(suffix) for suffix in (".cfg", ".dat", ".CFG", ".DAT")]
    writers = {".cfg": (_write_recording, pair), ".npz": (_write_windows, [path])}
    if path.suffix.lower() not in writers:
        arguments.refuse("name a .cfg file for a recording, or an .npz file for a labelled set")
    write, targets = writers[path.suffix.lower()]
    misplaced = (
        (*OF_WINDOWS, "classes") if write is _write_recording else (*OF_RECORDINGS, "event", "incident")
    )
    if idle := given(arguments, misplaced):
        arguments.refuse(f"--{next(iter(idle)).replace('_', '-')} does not apply to a {path.suffix} file")
    if not arguments.force and (taken := [target for target in targets if target.exists()]):
        raise PQDError(f"{taken[0]} exists; choose another name, or add --force")
    print(f"Wrote {path}: {write(arguments)}")
    return 0


def _write_recording(arguments: argparse.Namespace) -> str:
    from pqdcore import synth
    from pqdcore.io import comtrade

    if arguments.incident:
        if idle := given(arguments, ("duration", "nominal", "snr", "event")):
            arguments.refuse(f"--{next(iter(idle))} does not apply to an --incident")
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
    made = synth.recording(events or synth.EXAMPLE, **given(arguments, (*OF_RECORDINGS, "seed", "snr")))
    comtrade.write(made, arguments.output)
    return f"a synthetic three-phase recording of {made.duration:g} s"


def _write_windows(arguments: argparse.Namespace) -> str:
    from pqdcore import synth

    options: dict[str, Any] = {"per_class": 100} | given(arguments, (*OF_WINDOWS, "seed", "snr"))
    make = synth.seven_classes if arguments.classes == 7 else synth.labelled_windows
    made = make(**options)
    arrays: dict[str, Any] = {
        "windows": made.windows,
        "labels": made.labels,
        "fs": made.fs,
        "frequency": 50.0,
        **made.parameters,
    }
    with replacing(arguments.output) as file:
        np.savez(file, **arrays)
    return f"{len(made.labels)} synthetic windows"
