"""Synthetic disturbances: labelled windows, three-phase recordings, and circuits with currents."""

from pqdcore.synth.augmentation import Augmented, augment
from pqdcore.synth.circuits import CAUSES, GeneratedIncident, incident
from pqdcore.synth.igual import IGUAL, igual_classes
from pqdcore.synth.labelled import LabelledSet, Preset, labelled_windows
from pqdcore.synth.seven import SEVEN, FiveCycleSet, seven_classes
from pqdcore.synth.three_phase import EXAMPLE, Disturbance, recording

__all__ = [
    "CAUSES",
    "EXAMPLE",
    "IGUAL",
    "SEVEN",
    "Augmented",
    "Disturbance",
    "FiveCycleSet",
    "GeneratedIncident",
    "LabelledSet",
    "Preset",
    "augment",
    "igual_classes",
    "incident",
    "labelled_windows",
    "recording",
    "seven_classes",
]
