"""Synthetic disturbances: labelled windows, and three-phase recordings."""

from pqdcore.synth.augmentation import Augmented, augment
from pqdcore.synth.labelled import LabelledSet, Preset, labelled_windows
from pqdcore.synth.seven import SEVEN, FiveCycleSet, seven_classes
from pqdcore.synth.three_phase import EXAMPLE, Disturbance, recording

__all__ = [
    "EXAMPLE",
    "SEVEN",
    "Augmented",
    "Disturbance",
    "FiveCycleSet",
    "LabelledSet",
    "Preset",
    "augment",
    "labelled_windows",
    "recording",
    "seven_classes",
]
