"""Synthetic disturbances: labelled windows, three-phase recordings, and circuits with currents."""

from pqdcore.synth.augmentation import Augmented, augment
from pqdcore.synth.circuits import CAUSES, GeneratedIncident, incident
from pqdcore.synth.labelled import (
    IGUAL,
    SEVEN,
    FiveCycleSet,
    LabelledSet,
    Preset,
    igual_classes,
    labelled_windows,
    seven_classes,
)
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
