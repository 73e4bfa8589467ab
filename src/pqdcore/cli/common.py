"""What the commands share."""

import argparse
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pqdcore._utils.display import printable
from pqdcore.detect.criteria import as_thresholds
from pqdcore.errors import PQDError

MODEL_HELP = "a model file, or the name dwt-pso-helm or ambiguity-mlp (default: the bundled model)"


def complain(message: str) -> None:
    print(f"pqdcore: {printable(message)}", file=sys.stderr)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back a first Ctrl-C until the block ends. A second one acts at once."""
    default = signal.default_int_handler
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) != default
    ):
        yield
        return
    # The first Ctrl-C only puts the default handler back, which shows afterwards that it came.
    signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, default))
    try:
        yield
    finally:
        interrupted = signal.signal(signal.SIGINT, default) == default
    if interrupted:
        raise KeyboardInterrupt


def add_workers(parser: argparse.ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parser.add_argument(
        "--workers", type=count, default=cores, metavar="N", help="how many CPU cores to use (default: all)"
    )


def add_force(options: Any) -> None:
    options.add_argument(
        "--force", action="store_true", help="replace files that exist; without it, the command refuses"
    )


def positive(text: str) -> float:
    with suppress(ValueError):
        value = float(text)
        if 0 < value < math.inf:
            return value
    raise argparse.ArgumentTypeError(f"{text} is not a finite number above zero, such as 230 or 6.35")


def count(text: str) -> int:
    with suppress(ValueError):
        if int(text) >= 1:
            return int(text)
    raise argparse.ArgumentTypeError(f"{text} is not a whole number of 1 or more")


def seed(text: str) -> int:
    with suppress(ValueError):
        if 0 <= int(text) < 2**32:
            return int(text)
    raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 to 2^32 - 1")


def encoding(text: str) -> str:
    try:
        "".encode(text)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(
            f"{text} is unknown; give one such as utf-8, gbk or cp1251"
        ) from None
    return text


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def thresholds(text: str) -> dict[str, float]:
    pairs = [pair.partition("=") for pair in names(text)]
    try:
        levels = {name.strip().lower(): float(value) for name, _, value in pairs}
        as_thresholds(levels)
    except PQDError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is not in the form sag=0.85,swell=1.15") from None
    return levels


def given(arguments: argparse.Namespace, options: tuple[str, ...]) -> dict[str, Any]:
    """The `options` that the user gave, with their values."""
    return {name: getattr(arguments, name) for name in options if getattr(arguments, name) is not None}
