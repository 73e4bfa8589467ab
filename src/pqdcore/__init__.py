"""Find and classify power-quality disturbances in voltage waveforms."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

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

# Each name is imported when it is first used. Training alone would add a second to every start.
_HOMES = {
    "analyze_all": "analysis.batch",
    "analyze_joined": "analysis.recorders",
    "Stream": "analysis.stream",
    "read_trends": "analysis.trends",
    "analyze": "analysis.whole",
    "Thresholds": "detect.criteria",
    "is_on_line": "diagnose.location",
    "locate": "diagnose.location",
    "PQDError": "errors",
    "Event": "event",
    "Notice": "event",
    "ambiguity_plane": "features.ambiguity",
    "ambiguity_points": "features.ambiguity",
    "wavelet_features": "features.wavelet",
    "Incident": "incident",
    "open_recordings": "io",
    "read": "io",
    "cross_validate": "learn.evaluation",
    "evaluate": "learn.evaluation",
    "train": "learn.training",
    "Line": "line",
    "Location": "line",
    "Measurements": "measure.values",
    "Model": "model",
    "from_estimator": "model",
    "load_model": "model",
    "classify": "model.classification",
    "Recording": "recording",
    "Refusal": "report",
    "Report": "report",
    "IncidentGroup": "report.groups",
    "group_incidents": "report.groups",
    "Assessment": "standards.assessment",
    "assess": "standards.assessment",
}

if TYPE_CHECKING:
    from pqdcore import learn, synth
    from pqdcore.analysis.batch import analyze_all
    from pqdcore.analysis.recorders import analyze_joined
    from pqdcore.analysis.stream import Stream
    from pqdcore.analysis.trends import read_trends
    from pqdcore.analysis.whole import analyze
    from pqdcore.detect.criteria import Thresholds
    from pqdcore.diagnose.location import is_on_line, locate
    from pqdcore.errors import PQDError
    from pqdcore.event import Event, Notice
    from pqdcore.features.ambiguity import ambiguity_plane, ambiguity_points
    from pqdcore.features.wavelet import wavelet_features
    from pqdcore.incident import Incident
    from pqdcore.io import open_recordings, read
    from pqdcore.learn.evaluation import cross_validate, evaluate
    from pqdcore.learn.training import train
    from pqdcore.line import Line, Location
    from pqdcore.measure.values import Measurements
    from pqdcore.model import Model, from_estimator, load_model
    from pqdcore.model.classification import classify
    from pqdcore.recording import Recording
    from pqdcore.report import Refusal, Report
    from pqdcore.report.groups import IncidentGroup, group_incidents
    from pqdcore.standards.assessment import Assessment, assess
else:

    def __getattr__(name):
        if name in _HOMES:
            found = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
            return found
        if name.isidentifier() and name[0] != "_" and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
