"""Find and classify power-quality disturbances in voltage waveforms."""

from importlib import import_module
from typing import TYPE_CHECKING

from pqdcore.analysis.batch import analyze_all
from pqdcore.analysis.recorders import analyze_joined
from pqdcore.analysis.stream import Stream
from pqdcore.analysis.whole import analyze
from pqdcore.detect.criteria import Thresholds
from pqdcore.diagnose.location import is_on_line, locate
from pqdcore.errors import PQDError
from pqdcore.event import Event, Notice
from pqdcore.features.ambiguity import ambiguity_plane, ambiguity_points
from pqdcore.features.wavelet import wavelet_features
from pqdcore.incident import Incident
from pqdcore.io import open_recordings, read
from pqdcore.line import Line, Location
from pqdcore.measure.values import Measurements
from pqdcore.model import Model, from_estimator, load_model
from pqdcore.model.classification import classify
from pqdcore.recording import Recording
from pqdcore.report import Refusal, Report
from pqdcore.report.groups import IncidentGroup, group_incidents
from pqdcore.standards import Assessment, assess

__version__ = "0.3.0"
__all__ = [
    "Assessment",
    "Event",
    "Incident",
    "IncidentGroup",
    "Line",
    "Location",
    "Measurements",
    "Model",
    "Notice",
    "PQDError",
    "Recording",
    "Refusal",
    "Report",
    "Stream",
    "Thresholds",
    "ambiguity_plane",
    "ambiguity_points",
    "analyze",
    "analyze_all",
    "analyze_joined",
    "assess",
    "classify",
    "cross_validate",
    "evaluate",
    "from_estimator",
    "group_incidents",
    "is_on_line",
    "learn",
    "load_model",
    "locate",
    "open_recordings",
    "read",
    "read_trends",
    "synth",
    "train",
    "wavelet_features",
]

if TYPE_CHECKING:
    from pqdcore import learn, synth
    from pqdcore.analysis.trends import read_trends
    from pqdcore.learn.evaluation import cross_validate, evaluate
    from pqdcore.learn.training import train
else:

    def __getattr__(name):
        # scikit-learn takes about a second to import, and analysis does not need it.
        if name in ("learn", "synth"):
            return import_module(f"{__name__}.{name}")
        homes = {
            "train": "learn.training",
            "evaluate": "learn.evaluation",
            "cross_validate": "learn.evaluation",
            "read_trends": "analysis.trends",  # It needs the readers of tables and a large vocabulary.
        }
        if name in homes:
            return getattr(import_module(f"{__name__}.{homes[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
