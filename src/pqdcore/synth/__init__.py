"""Synthetic disturbances: labelled windows, three-phase recordings, and circuits with currents.

Labelled windows
    labelled_windows    Any disturbances and their mixtures, as a LabelledSet
    seven_classes       The classes of the ambiguity method
    igual_classes       The 29 classes of Igual and others
    augment             More windows for the rare classes of your own data

Recordings
    recording           Three voltages, with each Disturbance that you describe
    incident            A simulated fault or other cause, with currents, as a GeneratedIncident
"""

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
