"""The names of disturbances. A label is "normal", a component, or components joined by "+"."""

from collections.abc import Sequence
from typing import Literal, get_args

from pqdcore.errors import PQDError
from pqdcore.event import RMS_KINDS, SHAPE_KINDS

NORMAL = "normal"
NOT_MAINS = "not_mains"
# In a user's labels, each of these means no disturbance.
NORMAL_NAMES = (NORMAL, "healthy", "clean", "ok", "none")

COMPONENTS = RMS_KINDS + SHAPE_KINDS

FIFTEEN = (
    NORMAL,
    *COMPONENTS,
    "sag+harmonics",
    "swell+harmonics",
    "interruption+harmonics",
    "flicker+harmonics",
    "flicker+sag",
    "flicker+swell",
)

Method = Literal["helm", "dwt-pso-helm", "ambiguity-mlp"]
"""A method of training."""
METHODS: tuple[Method, ...] = get_args(Method)

# The bundled model's window has 10 nominal cycles at 128 samples a cycle, and a nominal peak of 1.
CYCLE = 128
WINDOW_CYCLES = 10
WINDOW = CYCLE * WINDOW_CYCLES


def components_of(label: str) -> tuple[str, ...]:
    """The disturbances that a label names. A label such as "A+" is one name, and not a mixture."""
    if label.lower() in (NORMAL, NOT_MAINS):
        return ()
    parts = tuple(part.strip() for part in label.split("+"))
    return parts if all(parts) else (label,)


def normal_labels(classes: Sequence[str], chosen: str | None) -> tuple[str, ...]:
    """The classes that mean no disturbance: the one that the user has chosen, or those with a usual name."""
    if chosen is None:
        return tuple(label for label in classes if label.lower() in NORMAL_NAMES)
    if chosen not in classes:
        raise PQDError(f"no window is labelled {chosen!r}; choose the normal one from {', '.join(classes)}")
    return (chosen,)
