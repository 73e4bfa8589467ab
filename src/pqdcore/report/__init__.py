"""The result of an analysis, and its forms for people and programs."""

from pqdcore.event import Gap
from pqdcore.report.result import Refusal, Report

__all__ = ["Gap", "Refusal", "Report"]
