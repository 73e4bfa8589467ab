"""The compiled kernels, and the choice among their builds.

`_kernels.NAME` is NAME.pyx as built for `LEVEL`, loaded on first use. Look it up at each call, not at
import: the tests `use` each level. The scalar kernels have one build, and are imported as any module is.
"""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from pqdcore._kernels.cpu import runnable_levels
from pqdcore.errors import PQDError

LEVELS = runnable_levels()
"""The CPU levels that this machine can run, slowest first."""

LEVEL = os.environ.get("PQDCORE_CPU", "").strip().lower() or LEVELS[-1]
"""The level in use: the fastest, unless PQDCORE_CPU names another."""


@cache
def load(kernel: str, level: str) -> ModuleType:
    """One kernel as built for one CPU level."""
    # Checked here, not at import, so that the command line can report it like any other bad input.
    if level not in LEVELS:
        raise PQDError(
            f"PQDCORE_CPU is {level!r}, which this machine cannot run. "
            f"Unset it, or choose from {', '.join(LEVELS)}."
        )
    return import_module(f"{__name__}.{kernel}_{level}")


_in_use: set[str] = set()


def use(level: str) -> None:
    """Take the builds of another CPU level from here on."""
    globals()["LEVEL"] = level
    while _in_use:
        del globals()[_in_use.pop()]


if TYPE_CHECKING:
    from pqdcore._kernels import ambiguity as ambiguity
    from pqdcore._kernels import cycles as cycles
    from pqdcore._kernels import dense as dense
    from pqdcore._kernels import fista as fista
    from pqdcore._kernels import flicker as flicker
    from pqdcore._kernels import flickermeter as flickermeter
    from pqdcore._kernels import harmonics as harmonics
    from pqdcore._kernels import intervals as intervals
    from pqdcore._kernels import likeness as likeness
    from pqdcore._kernels import meter as meter
    from pqdcore._kernels import pulses as pulses
    from pqdcore._kernels import spectrum as spectrum
    from pqdcore._kernels import transients as transients
    from pqdcore._kernels import waveshape as waveshape
else:

    def __getattr__(name):
        if find_spec(f"{__name__}.{name}_baseline") is None:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        kernel = globals()[name] = load(name, LEVEL)  # It is then found at once.
        _in_use.add(name)
        return kernel
