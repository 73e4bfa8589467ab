"""The colours that the plots and the page share."""

from collections.abc import Iterable
from itertools import cycle

PHASES = ("#1f5fa8", "#d97706", "#15803d")
CHANNELS = (*PHASES, "#6b7280")  # and the neutral
POWERS = ("#374151", "#9333ea", "#0d9488")
LIMIT, FLAGGED, MISSING = "#b91c1c", "#fdeaa3", "#d5dae1"
WITHIN, OVER, HIGHEST, INK = "#1f5fa8", "#dc2626", "#b7c9e0", "#1c2430"
KINDS = {
    "sag": "#dc2626",
    "swell": "#9333ea",
    "interruption": "#374151",
    "harmonics": "#0d9488",
    "oscillatory_transient": "#0284c7",
    "spike": "#b45309",
    "flicker": "#65a30d",
    "notch": "#db2777",
}
CAUSES = {
    "fault": "#dc2626",
    "motor_start": "#1f5fa8",
    "transformer_energizing": "#9333ea",
    "capacitor_switching": "#0d9488",
    "switching": "#d97706",
    "unknown": "#6b7280",
}
SPARE = ("#0891b2", "#ca8a04", "#4f46e5", "#be123c", "#047857", "#78716c")


def kind_colours(kinds: Iterable[str]) -> dict[str, str]:
    """A colour for each of the kinds: the usual ones in their order, then a trained model's own."""
    present = set(kinds)
    usual = {kind: colour for kind, colour in KINDS.items() if kind in present}
    return usual | dict(zip(sorted(present - set(KINDS)), cycle(SPARE)))
