"""The command line. Each command is a module with `configure(parser)` and `run(arguments)`."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from pqdcore import __version__
from pqdcore._utils.files import is_closed_pipe
from pqdcore.errors import PQDError

COMMANDS = ("analyze", "measure", "train", "evaluate", "synth", "info")


def run() -> int:
    """`main`, as a process of its own.

    Modules live as long as the process, so the garbage collector is kept from searching them: while they are
    imported, and again at the exit. That is a sixth of the time for a small file.
    """
    gc.disable()
    _commands(sys.argv[1:])
    gc.freeze()
    gc.enable()
    status = main()
    gc.freeze()
    return status


def _commands(argv: Sequence[str]) -> dict[str, ModuleType]:
    """Only the one that is asked for is imported. The help, or a refusal, needs them all."""
    names = argv[:1] if argv and argv[0] in COMMANDS else COMMANDS
    return {name: import_module(f"{__name__}.{name}") for name in names}


def main(argv: Sequence[str] | None = None) -> int:
    from pqdcore.cli.common import complain  # It needs most of the package, which `run` imports.

    modules = _commands(sys.argv[1:] if argv is None else argv)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # The caller has closed it.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    parser = argparse.ArgumentParser(
        prog="pqdcore",
        description="Find and classify power-quality disturbances.",
        epilog="`pqdcore COMMAND --help` lists the options of a command.",
    )
    parser.add_argument("--version", action="version", version=f"pqdcore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, module in modules.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(refuse=command.error)
        module.configure(command)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Channel names may lie outside the locale.
    try:
        status: int = modules[arguments.command].run(arguments)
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
