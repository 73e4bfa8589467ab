"""The result of an analysis, and its forms for people and programs."""

from pqdcore.report.result import Gap, Refusal, Report

__all__ = ["Gap", "Refusal", "Report"]
