"""Verdicts on measurements. The limits are data, in en50160.py and ieee519.py."""

from pqdcore.standards.assessment import STANDARDS, Assessment, assess
from pqdcore.standards.judging import Check

__all__ = ["STANDARDS", "Assessment", "Check", "assess"]
