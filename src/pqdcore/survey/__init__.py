"""Finding out what a recording holds: its voltage channels, power frequency and nominal voltage."""

from pqdcore.survey.choice import Selection
from pqdcore.survey.plan import Survey, survey, survey_labels

__all__ = ["Selection", "Survey", "survey", "survey_labels"]
