"""The result of an analysis, and its forms for people and programs."""

from pqdcore.event import Gap
from pqdcore.report.result import Refusal, Report
from pqdcore.report.schema import json_schema

__all__ = ["Gap", "Refusal", "Report", "json_schema"]
