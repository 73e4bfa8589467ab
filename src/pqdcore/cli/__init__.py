"""The command line. Each command is a module with `configure(parser)` and `run(arguments)`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from pqdcore import __version__
from pqdcore._utils.files import is_closed_pipe
from pqdcore.cli import analyze, evaluate, info, measure, synth, train
from pqdcore.cli.common import complain
from pqdcore.errors import PQDError

COMMANDS = {
    "analyze": analyze,
    "measure": measure,
    "train": train,
    "evaluate": evaluate,
    "synth": synth,
    "info": info,
}


def main(argv: Sequence[str] | None = None) -> int:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    parser = argparse.ArgumentParser(
        prog="pqdcore", description="Find and classify power-quality disturbances."
    )
    parser.add_argument("--version", action="version", version=f"pqdcore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(refuse=command.error)
        module.configure(command)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Channel names may lie outside the locale.
    try:
        status: int = COMMANDS[arguments.command].run(arguments)
        sys.stdout.flush()
    except OSError as error:
        if is_closed_pipe(error):
            return 141  # The reader, such as `head`, has all it wants.
        complain(f"{error.filename or 'the output'}: {error.strerror or error}")
        return 1
    except (PQDError, MemoryError) as error:
        complain(str(error) or "out of memory")
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    finally:
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again at exit, complain, and exit with 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status
