"""Pictures, drawn with matplotlib. Each returns its Figure and, given a `path`, also saves it there."""

from pqdcore.report.plots.canvas import require_matplotlib, show
from pqdcore.report.plots.reports import recording, spectrum, trends, verdict
from pqdcore.report.plots.research import ambiguity, confusion, grades, wavelet_bands

__all__ = [
    "ambiguity",
    "confusion",
    "grades",
    "recording",
    "require_matplotlib",
    "show",
    "spectrum",
    "trends",
    "verdict",
    "wavelet_bands",
]
