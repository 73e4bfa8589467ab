"""The result of an analysis, and its forms for people and programs."""

from pqdcore.detect.brief import Reading
from pqdcore.errors import Refusal
from pqdcore.event import Gap
from pqdcore.report.forms import Report
from pqdcore.report.schema import json_schema

__all__ = ["Gap", "Reading", "Refusal", "Report", "json_schema"]
