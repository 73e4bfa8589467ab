"""scikit-learn estimators. Importing this package imports scikit-learn; predicting does not need it."""

from pqdcore.learn.ambiguity import AmbiguityFeatures
from pqdcore.learn.classifiers import (
    AugmentedClassifier,
    ELMClassifier,
    HELMClassifier,
    PCASVMClassifier,
    PNNClassifier,
)
from pqdcore.learn.general import GeneralFeatures
from pqdcore.learn.swarm import SwarmSelector
from pqdcore.learn.wavelet import SignedLogScaler, WaveletFeatures

__all__ = [
    "AmbiguityFeatures",
    "AugmentedClassifier",
    "ELMClassifier",
    "GeneralFeatures",
    "HELMClassifier",
    "PCASVMClassifier",
    "PNNClassifier",
    "SignedLogScaler",
    "SwarmSelector",
    "WaveletFeatures",
]
