"""Find, measure and classify power-quality disturbances in voltage recordings.

Analyse recordings
    analyze             One file, array or table gives a Report, with its Events and Incidents.
    analyze_all         Many files, each on its own. A bad one gives a Refusal.
    analyze_joined      The consecutive files of one recorder, as one recording
    Stream              Samples as they arrive. A Notice tells when an event starts.
    Thresholds          What counts as an event. EventKind lists the kinds.
    read                A file as a Recording. open_recordings leaves the samples on disk.

Explain faults
    group_incidents     The views of several recorders, each as an IncidentGroup
    locate              A fault's Location on a Line. is_on_line tells whether it lies there.

Judge a supply
    read_trends         An analyser's 10-minute values, as Measurements
    assess              An Assessment by EN 50160 or IEEE 519

Classify windows
    classify            The label of each window, at any sample rate
    load_model          The bundled Model, a published method, or your own
    train               A Model from labelled windows. from_estimator wraps a classifier of scikit-learn.
    evaluate            A model's scores. cross_validate gives those of a method.
    wavelet_features    The features of the wavelet method
    ambiguity_plane     Those of the ambiguity method. ambiguity_points computes only some.
    learn               The parts of both methods, as estimators of scikit-learn
    synth               Synthetic windows, recordings and faults

Bad input raises PQDError, whose message names the cause and the remedy. Each name has its own help, as in
help(pqdcore.analyze). For the command line, run: pqdcore --help
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "Assessment",
    "Event",
    "EventKind",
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
    "EventKind": "event",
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
    from pqdcore.event import Event, EventKind, Notice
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
