"""Limits, curves, indices and the verdict. Nothing here draws, and the limits are data."""

from pqdcore.standards.assessment import STANDARDS, Assessment, assess
from pqdcore.standards.judging import Check

__all__ = ["STANDARDS", "Assessment", "Check", "assess"]
