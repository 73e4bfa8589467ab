"""Synthetic disturbances: labelled windows, and three-phase recordings."""

from pqdcore.synth.labelled import LabelledSet, Preset, labelled_windows
from pqdcore.synth.three_phase import EXAMPLE, Disturbance, recording

__all__ = ["EXAMPLE", "Disturbance", "LabelledSet", "Preset", "labelled_windows", "recording"]
